"""Any holographic method on overlapping tiles, for frames that do not fit in memory whole."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import torch

from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.correction import first_intensity
from unlensed.reconstruction.result import Monitor, Reconstruction, portion

_BLEND_PX, _BLOCK_PX = 64, 8


def in_tiles(
    method: Callable[[Holograms, Monitor], Reconstruction],
    holograms: Holograms,
    count: int,
    monitor: Monitor,
) -> Reconstruction:
    """About `count` tiles, each with the margin that light diffracts in from, joined on the CPU.

    A method scales its own tile and picks its phase, so each is matched to the whole frame's
    brightness and to the phase of the tiles before it.
    """
    cpu, (height, width) = torch.device("cpu"), holograms.shape
    margin = 2 * holograms.optics.margin_px(
        max(map(abs, holograms.distances_um)), max(height, width)
    )
    side = math.sqrt(height * width / count)
    tiles = list(product(*(_spans(n, max(round(n / side), 1), margin) for n in (height, width))))
    light = first_intensity(holograms, cpu)
    field, first = torch.zeros(height, width, dtype=torch.complex64, device=cpu), None
    for done, ((rows, seen_rows, down), (columns, seen_columns, across)) in enumerate(tiles):
        share = portion(monitor, done, len(tiles))
        result = method(holograms.cut(seen_rows, seen_columns), share)
        top, left = rows.start - seen_rows.start, columns.start - seen_columns.start
        part = torch.complex(
            *result.planes[:, top : top + len(down), left : left + len(across)].cpu()
        )
        first = first or replace(result, planes=field)
        brightness = light[seen_rows, seen_columns].mean() / light.mean()
        part *= brightness if result.in_intensity else brightness.sqrt()
        if done and not result.in_intensity:
            part *= (field[rows, columns] * part.conj()).sum().sgn()
        field[rows, columns] += part * down[:, None] * across
    assert first
    return replace(
        first,
        planes=torch.stack([field.real, field.imag]),
        report=first.report | {"tiles": len(tiles)},
    )


def _spans(length: int, count: int, margin: int) -> list[tuple[slice, slice, torch.Tensor]]:
    """Each tile's run, what it must see, and its share of each pixel."""
    count = max(min(count, length // (2 * _BLEND_PX)), 1)
    cuts, spans = np.linspace(0, length, count + 1).round().astype(int).tolist(), []
    for before, after in pairwise(cuts):
        start = max(before - _BLEND_PX // 2, 0)
        stop = min(after + _BLEND_PX // 2, length)
        places = np.arange(start, stop) + 0.5
        share = np.ones(stop - start)
        if before:
            share *= ((places - start) / _BLEND_PX).clip(max=1)
        if after < length:
            share *= ((stop - places) / _BLEND_PX).clip(max=1)
        seen = slice(max(start - margin, 0) // _BLOCK_PX * _BLOCK_PX, min(stop + margin, length))
        spans.append((slice(start, stop), seen, torch.from_numpy(share).float()))
    return spans
