"""Reconstructing only what is being looked at."""

import math
from dataclasses import dataclass, replace

import numpy as np

from unlensed.reconstruction.holograms import Holograms

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels of the frame."""

_FULL_RESOLUTION_PIXELS = 2_000_000
_OVERVIEW_PIXELS = 1_100_000
_SNAP_PX = 32  # so that panning rarely changes the FFT's size


@dataclass(frozen=True)
class Viewport:
    """The visible part of a frame, with the margin from which light diffracts into it."""

    rows: slice
    columns: slice
    inner: tuple[slice, slice]
    """The visible part within the cut, in binned pixels."""
    binning: int

    @classmethod
    def of(cls, holograms: Holograms, visible: Box, screen_pixels: int = 0) -> "Viewport | None":
        """None if the frame is out of sight. Zoomed out, it is binned to an overview."""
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
        furthest_um = max(map(abs, holograms.distances_um))
        margin = binning * holograms.optics.binned(binning).margin_px(
            furthest_um, max(holograms.shape)
        )
        cuts, inner = [], []
        for (start, stop), size in zip(spans, holograms.shape, strict=True):
            snap = _SNAP_PX * binning
            length = -(-(stop - start + 2 * margin + 2) // snap) * snap
            first = max(min(start - margin, size - length + 1), 0) & ~1  # even, for a mosaic
            last = min(first + length, size)
            cuts.append(slice(first, last))
            end = min(-(-(stop - first) // binning), (last - first) // binning)
            inner.append(slice((start - first) // binning, end))
        return cls(cuts[0], cuts[1], (inner[0], inner[1]), binning)

    @property
    def box(self) -> Box:
        """Where the visible part lies in the frame."""
        rows, columns = self.inner
        top = self.rows.start
        left = self.columns.start
        scale = self.binning
        return (
            left + columns.start * scale,
            top + rows.start * scale,
            left + columns.stop * scale,
            top + rows.stop * scale,
        )


class Cutter:
    """Cuts frames to a viewport, and their references only when something has changed."""

    def __init__(self) -> None:
        self._key: object = None
        self._references: tuple[np.ndarray | None, np.ndarray | None] = None, None
        self._sources: tuple[np.ndarray | None, np.ndarray | None] = None, None

    def cut(self, holograms: Holograms, viewport: Viewport) -> Holograms:
        sources = holograms.dark, holograms.background
        where = viewport.rows, viewport.columns, viewport.binning
        if where == self._key and all(a is b for a, b in zip(sources, self._sources, strict=True)):
            part = replace(holograms, dark=None, background=None).cut(*where)
            return replace(part, dark=self._references[0], background=self._references[1])
        part = holograms.cut(*where)
        self._key, self._sources, self._references = where, sources, (part.dark, part.background)
        return part
