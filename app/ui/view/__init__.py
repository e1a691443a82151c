"""The pictures, and the controls under them."""
