"""Any holographic method on overlapping tiles, for frames that do not fit in memory whole."""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import torch

from unlensed.reconstruction.core.tiling import Span, spans
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.correction import first_intensity
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.tile_reports import COUNTS, TileReport, joined
from unlensed.reconstruction.holography.tilt_search import with_tilt
from unlensed.reconstruction.result import Monitor, Reconstruction, portion

BLEND_PX, _BLOCK_PX = 64, 8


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
    margin = 2 * holograms.margin_px
    side = math.sqrt(height * width / count)
    tiles = list(product(*(_spans(n, max(round(n / side), 1), margin) for n in (height, width))))
    light = first_intensity(holograms, cpu)
    holograms, reports = with_tilt(holograms, light), []
    for done, (down, across) in enumerate(tiles):
        tile = holograms.cut(down.seen, across.seen)
        result = method(tile, portion(monitor, done, len(tiles)))
        if not done:
            # Under a point source, a tilted sample's tiles differ a little in scale.
            scale = holograms.sample_pitch_um / tile.sample_pitch_um
            factor = result.shape[0] // tile.shape[0]
            pitch_um = result.pitch_um and result.pitch_um * scale
            origin_um = result.origin_um[0] * scale, result.origin_um[1] * scale
            field = torch.zeros(height * factor, width * factor, dtype=torch.complex64, device=cpu)
        kept = (finer(each.within_seen(each.kept), factor) for each in (down, across))
        whole = field[finer(down.kept, factor), finer(across.kept, factor)]
        part, in_intensity = torch.complex(*result.planes[:, *kept].cpu()), result.in_intensity
        brightness = light[down.seen, across.seen].mean() / light.mean()
        part *= brightness if in_intensity else brightness.sqrt()
        if done and not in_intensity:
            part *= (whole * part.conj()).sum().sgn()
        whole += (
            part * shares(down, height, factor, cpu)[:, None] * shares(across, width, factor, cpu)
        )
        report = _recounted(
            result.report, tile, down.within_seen(down.own), across.within_seen(across.own)
        )
        reports.append(TileReport(down.own, across.own, report, result.advice, result.reliable))
        del result  # or it would take up the next tile's room
    report, advice, reliable = joined(reports)
    planes = torch.stack([field.real, field.imag])
    return Reconstruction(planes, report, advice, in_intensity, reliable, pitch_um, origin_um)


def _recounted(
    report: dict[str, Any], tile: Holograms, rows: slice, columns: slice
) -> dict[str, Any]:
    """A bad pixel in a tile's margin is its neighbour's to count."""
    if keys := [key for key in COUNTS if np.any(report.get(key))]:
        with suppress(ValueError):  # too saturated to measure alone, so they are mostly its own
            own = Measurement.of(tile.cut(rows, columns), torch.device("cpu")).report
            return report | {key: own[key] for key in keys}
    return report


def _spans(length: int, count: int, margin: int) -> list[Span]:
    count = max(min(count, length // (2 * BLEND_PX)), 1)
    cuts = np.linspace(0, length, count + 1).round().astype(int).tolist()
    return spans(cuts, margin, overlap=BLEND_PX, align=_BLOCK_PX)


def finer(part: slice, factor: int) -> slice:
    return slice(part.start * factor, part.stop * factor)


def shares(span: Span, length: int, factor: int, device: torch.device) -> torch.Tensor:
    """The weight of each point that a tile keeps, which falls to zero towards a neighbour."""
    places = (
        torch.arange(span.kept.start * factor, span.kept.stop * factor, device=device) + 0.5
    ) / factor
    weights = torch.ones_like(places)
    if span.own.start:
        weights *= ((places - span.kept.start) / BLEND_PX).clip(max=1)
    if span.own.stop < length:
        weights *= ((span.kept.stop - places) / BLEND_PX).clip(max=1)
    return weights
