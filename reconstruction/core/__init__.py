"""What every method builds on: the device, the FFT, pixels, tiles and total variation."""
