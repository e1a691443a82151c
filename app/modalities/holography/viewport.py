"""Reconstructing only what is being looked at."""

import math
from dataclasses import replace

import numpy as np

from unlensed.app.common.viewport import Box, Viewport
from unlensed.reconstruction.colour.holograms import ColourHolograms
from unlensed.reconstruction.holograms import Holograms

_FULL_RESOLUTION_PIXELS = 2_000_000
_OVERVIEW_PIXELS = 1_100_000
_LEAST_FOCUS_SIDE_PX = 512
_SNAP_PX = 32  # so that panning rarely changes the FFT's size


def viewport_of(holograms: Holograms, visible: Box, screen_pixels: int = 0) -> Viewport | None:
    """What to cut for this view, binned if it is zoomed out. None if the frame is out of sight."""
    left, top, right, bottom = visible
    spans = [
        (max(math.floor(start), 0), min(math.ceil(stop), size))
        for start, stop, size in zip((top, left), (bottom, right), holograms.shape, strict=True)
    ]
    if any(start >= stop for start, stop in spans):
        return None
    pixels, binning = math.prod(stop - start for start, stop in spans), 1
    if pixels > max(_FULL_RESOLUTION_PIXELS, screen_pixels):
        binning = math.ceil(math.sqrt(pixels / max(_OVERVIEW_PIXELS, screen_pixels)))
        binning = min(binning, *(stop - start for start, stop in spans))
    margin = binning * replace(holograms, optics=holograms.optics.binned(binning)).margin_px
    cuts, inner = [], []
    for (start, stop), size in zip(spans, holograms.shape, strict=True):
        snap = _SNAP_PX * binning
        length = -(-(stop - start + 2 * margin + 2) // snap) * snap
        first = max(min(start - margin, size - length + 1), 0) & ~1  # even, for a mosaic
        last = min(first + length, size)
        cuts.append(slice(first, last))
        end = min(-(-(stop - first) // binning), (last - first) // binning)
        inner.append(slice((start - first) // binning, end))
    return Viewport(cuts[0], cuts[1], (inner[0], inner[1]), binning)


class Cutter:
    """Cuts frames to a viewport, and their references only when something has changed."""

    def __init__(self) -> None:
        self._key: object = None
        self._references: tuple[np.ndarray | None, np.ndarray | None] = None, None
        self._sources: tuple[np.ndarray | None, np.ndarray | None] = None, None

    def __call__(
        self, holograms: Holograms, visible: Box, screen_pixels: int
    ) -> tuple[Holograms, Viewport] | None:
        viewport = viewport_of(holograms, visible, screen_pixels)
        return (self.cut(holograms, viewport), viewport) if viewport else None

    def cut(self, holograms: Holograms, viewport: Viewport) -> Holograms:
        sources = holograms.dark, holograms.background
        where = viewport.rows, viewport.columns, viewport.binning
        # Binned colours are unmixed, which takes the dark frame itself.
        separable = viewport.binning == 1 or not isinstance(holograms, ColourHolograms)
        if (
            separable
            and where == self._key
            and all(a is b for a, b in zip(sources, self._sources, strict=True))
        ):
            part = replace(holograms, dark=None, background=None).cut(*where)
            return replace(part, dark=self._references[0], background=self._references[1])
        part = holograms.cut(*where)
        self._key, self._sources, self._references = where, sources, (part.dark, part.background)
        return part


def part_to_focus(holograms: Holograms, visible: Box) -> Holograms:
    """What is in view, widened to hold enough fringes."""
    left, top, right, bottom = visible
    parts = []
    for start, stop, size in zip((top, left), (bottom, right), holograms.shape, strict=True):
        length = min(max(int(stop - start), _LEAST_FOCUS_SIDE_PX), size)
        first = min(max(int((start + stop - length) / 2), 0), size - length) & ~1
        parts.append(slice(first, first + length))
    return holograms.cut(parts[0], parts[1])
