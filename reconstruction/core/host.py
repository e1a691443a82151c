"""Settings of the whole process that make reconstruction faster. Importing sets none of them."""

import os

# glibc's largest threshold for mapping a block anew is 32 MiB, including its own header.
_LARGEST_REUSED_BYTES = 2**25 - 2**16


def tune_process() -> None:
    """Tune this process for reconstruction. Call it before torch is imported.

    Unlensed's own programs do. Environment variables that are already set are left alone.
    """
    # Between torch's operations its threads would spin, on cores that the FFT and the camera need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # just long enough to bridge two operations
    # OpenBLAS, behind NumPy, would likewise spin for a tenth of a second after each product.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # On Linux, huge pages save a quarter of a large frame's time in page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Once glibc has freed a block this large, it reuses smaller ones rather than mapping each anew,
    # which saves a quarter of a small frame's time in page faults.
    bytes(_LARGEST_REUSED_BYTES)
