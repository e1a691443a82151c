"""Where tensors live."""

import logging
import os
import shutil
import warnings
from functools import cache

import numpy as np
import torch

from unlensed.reconstruction.core.gpus import gpu_failure, unused_gpu_advice

_BLOCK_PIXELS = 300_000


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """As `usable_device`, for work that has no advice to give: it logs a warning instead."""
    device, advice = usable_device(name)
    if advice:
        _warn_once(advice)
    return device


def usable_device(name: str | torch.device = "auto") -> tuple[torch.device, str | None]:
    """`auto` is the first GPU if there is one. For one that cannot compute: the CPU, and why."""
    cpu = torch.device("cpu")
    if name == "auto" and not torch.cuda.is_available():
        return cpu, unused_gpu_advice() or _driver_advice()
    device = _named_device("cuda" if name == "auto" else name)
    if device.type == "cuda":
        try:
            _try_out(device)
        except RuntimeError as error:
            failure = gpu_failure(error) or f"The GPU cannot be used ({error})"
            return cpu, f"{failure}, so the CPU was used."
        # Or convolutions would keep 10 bits of mantissa, and results would differ from the CPU's.
        torch.backends.cudnn.allow_tf32 = False
    return device, None


@cache
def _try_out(device: torch.device) -> None:
    """torch also calls a GPU available if it has no kernels for it. Only success is remembered."""
    torch.ones(1, device=device).sum().item()


@cache
def _driver_advice() -> str | None:
    hidden = "CUDA_VISIBLE_DEVICES" in os.environ
    if torch.version.cuda and shutil.which("nvidia-smi") and not hidden:
        return (
            "NVIDIA's driver is present, but torch finds no GPU through it, so the CPU was used. "
            f"The driver must support CUDA {torch.version.cuda}."
        )
    return None


@cache
def _warn_once(advice: str) -> None:
    logging.getLogger(__name__).warning(advice)


def _named_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ValueError(f"unknown device {name!r}; use auto, cpu, cuda or cuda:N") from None
    if device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"device {name!r} is not supported; use auto, cpu, cuda or cuda:N")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device {name!r} is not available to this build of torch")
    return device


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {(threads := torch.get_num_threads())} thread{'s' * (threads > 1)}"


def available_devices() -> dict[str, str]:
    """Each name that `choose_device` takes here, and what it is."""
    names = ["auto", "cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    return {name: describe_device(choose_device(name)) for name in names}


def use_threads(count: int) -> None:
    """On the CPU, for all work from now on."""
    torch.set_num_threads(count)


def upload(pixels: np.ndarray, device: torch.device) -> torch.Tensor:
    """The array on `device` in its own type. On the CPU it shares memory: do not write to it."""
    if not pixels.dtype.isnative or min(pixels.strides) < 0:
        pixels = pixels.astype(np.float32)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # frames are read-only
        tensor = torch.from_numpy(pixels)
    if device.type == "cuda":  # from pinned memory the copy does not hold the caller up
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def zeros(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """float32. NumPy asks the system for huge pages, which are several times faster to fill."""
    if device.type == "cpu":
        return torch.from_numpy(np.zeros(shape, np.float32))
    return torch.zeros(shape, device=device)


def iterations_between_looks(device: torch.device) -> int:
    """Reading a number from a GPU drains its queue, so convergence is checked less often there."""
    return 1 if device.type == "cpu" else 4


def row_blocks(image: torch.Tensor) -> list[slice]:
    """Runs of rows small enough for a chain of operations to stay in a CPU's cache."""
    height, width = image.shape[-2:]
    step = max(_BLOCK_PIXELS // width, 1) if image.device.type == "cpu" else height
    return [slice(start, min(start + step, height)) for start in range(0, height, step)]
