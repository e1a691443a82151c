"""Whether there is a GPU that torch cannot use. Telling needs no import of torch."""

import re
import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path

# torch raises plain `RuntimeError`s for CUDA's libraries. They allocate memory for themselves, so
# on a nearly full GPU they fail in words such as CUFFT_INTERNAL_ERROR.
_GPU_FAILURE = re.compile(
    r"CUDA (error|driver|out of memory)|cuFFT|cuDNN|CUBLAS_STATUS|CUSOLVER_STATUS|NVML_SUCCESS"
    r"|unable to find an engine"
)


def gpu_failure(error: BaseException) -> str | None:
    """What befell the GPU, as the start of a sentence. None if this error is not the GPU's."""
    text, named_full = str(error), type(error).__name__ == "OutOfMemoryError"
    if not (isinstance(error, RuntimeError) and (named_full or _GPU_FAILURE.search(text))):
        return None
    if named_full or "out of memory" in text or "ALLOC_FAILED" in text:
        return "The GPU ran out of memory"
    if "no kernel image" in text:
        return "This build of torch has no kernels for this GPU"
    return f"The GPU failed ({text.splitlines()[0].strip()})"


@cache
def unused_gpu_advice() -> str | None:
    """NVIDIA's driver brings `nvidia-smi`, which shows a GPU without touching it."""
    spec = find_spec("torch")
    if (
        shutil.which("nvidia-smi")
        and spec
        and spec.origin
        and not _has_cuda(Path(spec.origin).parent)
    ):
        return "An NVIDIA GPU is present, but this torch has no CUDA; install a CUDA build."
    return None


def _has_cuda(package: Path) -> bool:
    return any(package.glob("lib/*torch_cuda*"))
