"""Side-by-side timings. Run each as `python -m benchmarks.NAME`."""

from unlensed.reconstruction.core.host import tune_process

tune_process()  # as Unlensed's own programs do, before torch loads
