"""The program: puts the drivers and the reconstruction together."""
