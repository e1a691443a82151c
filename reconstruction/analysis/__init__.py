"""Objects in a reconstructed field: found, measured and followed over time."""
