"""Running a method in the memory that there is."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import psutil
import torch

from unlensed.reconstruction.cards import unused_card_advice
from unlensed.reconstruction.compute import choose_device
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.tiles import in_tiles
from unlensed.reconstruction.result import Image, Monitor, Reconstruction

_USABLE_SHARE, _BYTES_A_PIXEL_AND_FRAME = 0.6, 14
_GPU_TILE_COUNTS = 4, 16
_CPU = torch.device("cpu")

Run = Callable[[Any, torch.device, Monitor], Reconstruction | Image]


def within_memory(
    run: Run, frames: Holograms | Shadows, bytes_a_pixel: int, device_name: str, monitor: Monitor
) -> Reconstruction | Image:
    """A full GPU falls back to tiles, and then to the CPU. The result says so."""
    device, advice = choose_device(device_name), []
    if device.type != "cpu":
        if result := _on_card(run, frames, device, monitor):
            return result
        advice.append("The GPU ran out of memory, so this was done on the CPU.")
    elif device_name == "auto" and (unused := unused_card_advice()):
        advice.append(unused)
    if isinstance(frames, Shadows):  # every pixel bears on the whole picture, so there are no tiles
        return _advised(run(frames, _CPU, monitor), *advice)
    needed = math.prod(frames.shape) * (
        bytes_a_pixel + _BYTES_A_PIXEL_AND_FRAME * len(frames.frames)
    )
    usable = _USABLE_SHARE * psutil.virtual_memory().total
    if needed <= usable:
        return _advised(run(frames, _CPU, monitor), *advice)
    advice.append(
        f"The whole frame needs {needed / 1e9:.1f} GB, over {usable / 1e9:.1f}, so it was done in "
        "tiles."
    )
    count = math.ceil(3 * needed / usable)  # the margins and the whole result need room too
    return _advised(_tiled(run, frames, count, _CPU, monitor), *advice)


def _on_card(
    run: Run, frames: Holograms | Shadows, device: torch.device, monitor: Monitor
) -> Reconstruction | Image | None:
    """None if not even tiles fit."""
    with suppress(torch.OutOfMemoryError):
        return run(frames, device, monitor)
    if isinstance(frames, Holograms):
        for count in _GPU_TILE_COUNTS:
            torch.cuda.empty_cache()
            with suppress(torch.OutOfMemoryError):
                result = _tiled(run, frames, count, device, monitor)
                return _advised(result, "The GPU ran out of memory, so this was done in tiles.")
    torch.cuda.empty_cache()
    return None


def _tiled(
    run: Run, holograms: Holograms, count: int, device: torch.device, monitor: Monitor
) -> Reconstruction:
    def method(tile: Holograms, share: Monitor) -> Reconstruction:
        return cast(Reconstruction, run(tile, device, share))

    return in_tiles(method, holograms, count, monitor)


def _advised(result: Reconstruction | Image, *advice: str) -> Reconstruction | Image:
    return replace(result, advice=(*result.advice, *advice))
