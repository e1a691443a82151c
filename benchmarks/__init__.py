"""Side-by-side timings. Run each as `python -m benchmarks.NAME`."""

import unlensed.reconstruction  # noqa: F401  (before torch, as the manual asks of a script)
