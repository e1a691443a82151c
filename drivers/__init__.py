"""Hardware. Knows nothing of reconstruction or Qt."""
