"""The neural networks, and the files that hold their weights."""
