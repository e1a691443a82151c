"""Imaging through Fresnel zone apertures."""
