"""Cutting an axis into tiles, each with a margin of its neighbours' pixels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple


class Span(NamedTuple):
    """A tile along one axis."""

    own: slice
    """The pixels that belong to it alone."""
    kept: slice
    """Those that it gives a result for, which may overlap its neighbours'."""
    seen: slice
    """Those that it is computed from."""

    def within_seen(self, part: slice) -> slice:
        return slice(part.start - self.seen.start, part.stop - self.seen.start)


def spans(cuts: Sequence[int], margin: int, *, overlap: int = 0, align: int = 1) -> list[Span]:
    """The tiles between these cuts, which run from 0 to the axis's length.

    Neighbours keep `overlap` pixels in common. What each sees starts on a multiple of `align`.
    """
    length, made = cuts[-1], []
    for before, after in pairwise(cuts):
        start, stop = max(before - overlap // 2, 0), min(after + overlap // 2, length)
        seen = slice(max(start - margin, 0) // align * align, min(stop + margin, length))
        made.append(Span(slice(before, after), slice(start, stop), seen))
    return made
