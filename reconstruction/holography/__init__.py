"""In-line holography."""
