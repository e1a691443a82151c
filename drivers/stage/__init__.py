"""Z stages, and the limits that guard them."""
