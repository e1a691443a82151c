"""The program: puts the drivers and the reconstruction together."""

import unlensed.reconstruction  # noqa: F401  its settings for torch must come before torch
