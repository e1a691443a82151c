"""Running a method in the memory that there is."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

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

Run = Callable[[Any, torch.device, Monitor], Any]


def within_memory(
    run: Run, frames: Holograms | Shadows, bytes_a_pixel: int, device_name: str, monitor: Monitor
) -> Reconstruction | Image:
    """A full GPU falls back to tiles, and then to the CPU. The result says so."""
    device = choose_device(device_name)
    advice = [unused_card_advice()] if device_name == "auto" else []
    if device.type != "cpu":
        for count in (1, *_GPU_TILE_COUNTS) if isinstance(frames, Holograms) else (1,):
            try:
                result = _tiled(run, frames, count, device, monitor)
            except torch.OutOfMemoryError:
                torch.cuda.empty_cache()
                continue
            return _advised(
                result, count > 1 and "The GPU ran out of memory, so this was done in tiles."
            )
        advice.append("The GPU ran out of memory, so this was done on the CPU.")
    count = 1
    if isinstance(frames, Holograms):
        needed = math.prod(frames.shape) * (
            bytes_a_pixel + _BYTES_A_PIXEL_AND_FRAME * len(frames.frames)
        )
        if (excess := needed / (usable := _USABLE_SHARE * psutil.virtual_memory().total)) > 1:
            count = math.ceil(3 * excess)  # the margins and the whole result need room too
            advice.append(
                f"The whole frame needs {needed / 1e9:.1f} GB, over {usable / 1e9:.1f}, so it "
                "was done in tiles."
            )
    return _advised(_tiled(run, frames, count, _CPU, monitor), *advice)


def _tiled(
    run: Run, frames: Holograms | Shadows, count: int, device: torch.device, monitor: Monitor
) -> Reconstruction | Image:
    if count > 1 and isinstance(frames, Holograms):
        return in_tiles(lambda tile, share: run(tile, device, share), frames, count, monitor)
    result: Reconstruction | Image = run(frames, device, monitor)
    return result


def _advised(result: Reconstruction | Image, *advice: str | bool | None) -> Reconstruction | Image:
    return replace(
        result, advice=(*result.advice, *(each for each in advice if isinstance(each, str)))
    )
