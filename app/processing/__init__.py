"""From frames and a request to results on disk."""
