"""Results and runs in the formats of other programs."""
