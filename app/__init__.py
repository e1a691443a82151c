"""The program: puts the drivers and the reconstruction together."""

import os

# Between torch's operations its threads would spin, on cores that the FFT and the camera need.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # just long enough to bridge two operations
