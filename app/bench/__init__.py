"""A bench: its profile, its connected devices and the camera's thread."""
