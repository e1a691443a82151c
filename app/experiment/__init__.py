"""The MLDM paper's experiment: recording a list of targets, and comparing the FZA methods."""
