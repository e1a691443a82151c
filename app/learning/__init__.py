"""Data sets, training and evaluation as jobs that end in folders. torch loads when one runs."""
