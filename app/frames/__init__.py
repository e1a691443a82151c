"""Frames on named axes, from a run, from files or from the live view."""
