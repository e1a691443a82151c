"""Calibration and the list of targets for an FZA bench."""
