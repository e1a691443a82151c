"""Data sets, the trainer and its scores. Needs neither the window nor the drivers."""
