"""A reader for each format. Each returns the planes of each position in a file."""
