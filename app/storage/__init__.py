"""Writing files safely, and the plain formats that runs and results are made of."""
