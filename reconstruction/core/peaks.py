"""A curve's peaks. SciPy's `find_peaks` gives the same, but takes most of a second to import."""

from typing import NamedTuple

import numpy as np


class Peak(NamedTuple):
    place: int
    prominence: float
    edges: tuple[float, float]
    """Where the curve has fallen by a third of the prominence."""


class Summit(NamedTuple):
    """A peak on an axis of positive values."""

    place: float
    height: float
    prominence: float
    width: float
    """Between its edges, over its place."""


def summits(axis: np.ndarray, curve: np.ndarray, least: float) -> list[Summit]:
    """The highest first, each placed between the samples."""
    found = []
    for index, prominence, edges in peaks_of(curve, least):
        place = vertex(axis[index - 1 : index + 2], curve[index - 1 : index + 2])
        near, far = np.interp(edges, range(len(axis)), axis)
        found.append(Summit(place, float(curve[index]), prominence, float(far - near) / place))
    return sorted(found, key=lambda summit: -summit.height)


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
        prominence = top - max(side.min() for side in sides)
        if (level := top - prominence / 3) < top:
            reaches = []
            for side in sides:
                below = int((side <= level).argmax())
                reaches.append(below - (level - side[below]) / (side[below - 1] - side[below]))
            found.append(Peak(place, float(prominence), (place - reaches[0], place + reaches[1])))
    return found


def vertex(places: np.ndarray, values: np.ndarray) -> float:
    """The top of the parabola through three points, kept between them."""
    slopes, middles = np.diff(values) / np.diff(places), (places[:-1] + places[1:]) / 2
    if slopes[1] >= slopes[0]:
        return float(places[values.argmax()])
    top = middles[0] + (middles[1] - middles[0]) * slopes[0] / (slopes[0] - slopes[1])
    return float(np.clip(top, places[0], places[2]))
