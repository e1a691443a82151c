"""Fresnel zone apertures: from the shadows of zone plates to a picture."""
