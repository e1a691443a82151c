"""The connected bench, and the panels that work it."""
