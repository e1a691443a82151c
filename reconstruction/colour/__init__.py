"""Holograms in several colours: each at its own wavelength, registered and white-balanced."""
