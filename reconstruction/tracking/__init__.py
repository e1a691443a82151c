"""Swimmers found in depth, and linked into tracks."""
