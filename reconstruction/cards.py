"""Whether there is a graphics card that torch cannot use. Telling needs no import of torch."""

import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def unused_card_advice() -> str | None:
    """NVIDIA's driver brings `nvidia-smi`, which shows a card without touching it."""
    spec = find_spec("torch")
    if (
        shutil.which("nvidia-smi")
        and spec
        and spec.origin
        and not _has_cuda(Path(spec.origin).parent)
    ):
        return "An NVIDIA card is present, but this torch has no CUDA; install a CUDA build."
    return None


def _has_cuda(package: Path) -> bool:
    return any(package.glob("lib/*torch_cuda*"))
