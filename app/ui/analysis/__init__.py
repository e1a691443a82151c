"""Outlines, tracks, tables and curves in the window."""
