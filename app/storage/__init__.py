"""Runs on disk, image import and saved results."""
