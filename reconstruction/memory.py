"""Running work on the device, and in the memory, that there is."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar, cast

import torch

from unlensed.reconstruction.core.compute import usable_device
from unlensed.reconstruction.core.gpus import gpu_failure
from unlensed.reconstruction.core.memory_limit import memory_limit_bytes
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.tiles import in_tiles
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.result import Image, Monitor, Reconstruction

_USABLE_SHARE, _BYTES_A_PIXEL_AND_FRAME = 0.6, 14
_PROGRAM_BYTES = 400e6  # a process with torch's CPU build loaded, before any work
_GPU_TILE_COUNTS = 4, 16
_CPU = torch.device("cpu")

Run = Callable[[Any, torch.device, Monitor], Reconstruction | Image]
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class _Failure:
    what: str


def on_gpu_or_cpu(
    work: Callable[[torch.device], _Value], device_name: str | torch.device
) -> tuple[_Value, tuple[str, ...]]:
    """A GPU that is unusable or full, or that fails, falls back to the CPU. The advice says so."""
    device, advice = usable_device(device_name)
    if device.type != "cpu":
        if not isinstance(outcome := _on_gpu(partial(work, device)), _Failure):
            return outcome, ()
        advice = f"{outcome.what}, so this was done on the CPU."
    return work(_CPU), (advice,) if advice else ()


def within_memory(
    run: Run, frames: MethodInput, bytes_a_pixel: int, device_name: str, monitor: Monitor
) -> Reconstruction | Image:
    """Holograms are tiled if need be, on a GPU before it is given up. The result says so."""

    def work(device: torch.device) -> Reconstruction | Image:
        if not isinstance(frames, Holograms):  # only their pixels bear on just a neighbourhood
            return run(frames, device, monitor)
        if device.type == "cpu":
            return _whole_or_tiled_on_cpu(run, frames, bytes_a_pixel, monitor)
        return _whole_or_tiled_on_gpu(run, frames, device, monitor)

    result, advice = on_gpu_or_cpu(work, device_name)
    return _advised(result, *advice)


def _whole_or_tiled_on_cpu(
    run: Run, holograms: Holograms, bytes_a_pixel: int, monitor: Monitor
) -> Reconstruction | Image:
    needed = math.prod(holograms.shape) * (
        bytes_a_pixel + _BYTES_A_PIXEL_AND_FRAME * len(holograms.frames)
    )
    limit = memory_limit_bytes()
    usable = _USABLE_SHARE * max(limit - _PROGRAM_BYTES, limit / 4)
    if needed <= usable:
        return run(holograms, _CPU, monitor)
    count = math.ceil(3 * needed / usable)  # the margins and the whole result need room too
    return _advised(
        _tiled(run, holograms, count, _CPU, monitor),
        f"The whole frame needs {needed / 1e9:.2g} GB, too much of the {limit / 1e9:.2g} GB that "
        "this process may take, so it was done in tiles.",
    )


def _whole_or_tiled_on_gpu(
    run: Run, holograms: Holograms, device: torch.device, monitor: Monitor
) -> Reconstruction | Image:
    """The last attempt's error is raised."""
    if not isinstance(whole := _on_gpu(partial(run, holograms, device, monitor)), _Failure):
        return whole
    fewer, more = (partial(_tiled, run, holograms, n, device, monitor) for n in _GPU_TILE_COUNTS)
    if isinstance(tiled := _on_gpu(fewer), _Failure):
        tiled = more()
    return _advised(tiled, f"{whole.what}, so this was done in tiles.")


def _on_gpu(work: Callable[[], _Value]) -> _Value | _Failure:
    try:
        return work()
    except RuntimeError as error:
        if not (what := gpu_failure(error)):
            raise
    # Only now has the traceback let go of the tensors. After some failures every CUDA call fails.
    with suppress(RuntimeError):
        torch.cuda.empty_cache()
    return _Failure(what)


def _tiled(
    run: Run, holograms: Holograms, count: int, device: torch.device, monitor: Monitor
) -> Reconstruction:
    def method(tile: Holograms, share: Monitor) -> Reconstruction:
        return cast(Reconstruction, run(tile, device, share))

    return in_tiles(method, holograms, count, monitor)


def _advised(result: Reconstruction | Image, *advice: str) -> Reconstruction | Image:
    return replace(result, advice=(*result.advice, *advice))
