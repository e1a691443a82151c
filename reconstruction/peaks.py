"""A curve's peaks. SciPy's `find_peaks` gives the same, but takes most of a second to import."""

from typing import NamedTuple

import numpy as np


class Peak(NamedTuple):
    place: int
    prominence: float
    edges: tuple[float, float]
    """Where the curve has fallen by a third of the prominence."""


def peaks_of(curve: np.ndarray, least: float) -> list[Peak]:
    inner, found = curve[1:-1], []
    for place in (
        np.flatnonzero((inner > curve[:-2]) & (inner >= curve[2:]) & (inner >= least)) + 1
    ).tolist():
        top = curve[place]
        sides = [
            side[: np.append(side > top, True).argmax()]
            for side in (curve[place::-1], curve[place:])
        ]
        if prominence := top - max(side.min() for side in sides):
            level, reaches = top - prominence / 3, []
            for side in sides:
                below = int((side <= level).argmax())
                reaches.append(below - (level - side[below]) / (side[below - 1] - side[below]))
            found.append(Peak(place, float(prominence), (place - reaches[0], place + reaches[1])))
    return found
