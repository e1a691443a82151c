"""Finding the distance at which a kind of sample fits best, with few fits."""

import math
from dataclasses import dataclass

import numpy as np

from unlensed.reconstruction.core.peaks import peaks_of, vertex
from unlensed.reconstruction.holography.fit_focus import Kind, Patch, clear, compact
from unlensed.reconstruction.holography.focus_patches import Pyramid, busiest
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.result import Monitor

_SHORT_FIT, _LONG_FIT = 25, 70  # iterations; a short fit leaves the dip up to a tenth too near
_SIDE_PX = 96
_MOST_SPREAD_PX = 125
_WIDEST_GAP, _FINE_STEP = 0.065, 0.04
_MOST_MOVES = 4


@dataclass(frozen=True)
class Dip:
    """In the logarithm of a fit's cost."""

    distance_um: float
    lead: float
    """Over every other dip, and both ends of the curve."""
    width: float
    """At a third of its depth, over its distance."""
    distances_um: np.ndarray
    costs: np.ndarray
    patch: Patch


def patch_for(pyramid: Pyramid, distance_um: float, monitor: Monitor) -> Patch:
    level = pyramid.at(distance_um, _MOST_SPREAD_PX)
    return Patch(busiest(level, _SIDE_PX), level.optics, monitor)


def fits_further(patch: Patch, distance_um: float, share: float) -> bool:
    """Whether the sample is simpler by this share of the distance further off."""
    here, there = patch.costs(compact, distance_um * np.array([1, 1 + share]), _SHORT_FIT)
    return bool(there < here)


def fits_better(patch: Patch, distance_um: float, than_um: float) -> bool:
    """By fits that are long enough to favour neither."""
    here, there = patch.costs(compact, np.array([distance_um, than_um]), _LONG_FIT)
    return bool(here < there)


def deepest_dip(
    patch: Patch, kind: Kind, guess_um: float, span_um: tuple[float, float], step: float
) -> Dip | None:
    """Trials cover the span, with one at the guess; `step` is between their logarithms."""
    first, last = (round(math.log(each / guess_um) / step) for each in span_um)
    # A guess tends to fall a little short, so a narrow dip could hide just beyond it.
    steps = np.union1d(np.arange(min(first, -1), max(last, 1) + 1), 0.5)
    places = math.log(guess_um) + step * steps
    costs = patch.costs(kind, np.exp(places), _SHORT_FIT)
    if not (dips := peaks_of(-costs, -math.inf)):
        return None
    best = min(dips, key=lambda dip: costs[dip.place]).place
    while gaps := [at for at in (best, best + 1) if places[at] - places[at - 1] > _WIDEST_GAP]:
        more = np.array([(places[at - 1] + places[at]) / 2 for at in gaps])
        places = np.insert(places, gaps, more)
        costs = np.insert(costs, gaps, patch.costs(kind, np.exp(more), _SHORT_FIT))
        best += int(costs[best : best + len(gaps) + 1].argmin())
    dips = peaks_of(-costs, -math.inf)
    if not (dip := next((each for each in dips if each.place == best), None)):
        return None
    near, far = np.interp(dip.edges, range(len(places)), places)
    others = [each.place for each in dips if abs(places[each.place] - places[best]) > far - near]
    around = slice(best - 1, best + 2)
    return Dip(
        math.exp(vertex(places[around], -costs[around])),
        float(costs[[0, -1, *others]].min() - costs[best]),
        far - near,
        np.exp(places),
        costs,
        patch,
    )


def polished_um(dip: Dip, kind: Kind) -> float:
    """The dip's place by longer fits."""
    step = max(_FINE_STEP, dip.width / 8)
    places = math.log(dip.distance_um) + step * np.array([-0.6, 0.4, 1.4])
    costs = dip.patch.costs(kind, np.exp(places), _LONG_FIT)
    for _ in range(_MOST_MOVES):
        if (lowest := int(costs.argmin())) == 1:
            return math.exp(vertex(places, -costs))
        places = places + step * (lowest - 1)
        costs = np.roll(costs, 1 - lowest)
        costs[lowest] = dip.patch.costs(kind, np.exp(places[[lowest]]), _LONG_FIT)[0]
    return dip.distance_um


def gain_by_reversing(measurement: Measurement, monitor: Monitor) -> float:
    """How much better two frames fit each other's distances than their own.

    An error that both distances share cancels, as does a cost's trend with distance.
    """
    pairs = zip(measurement.planes, measurement.planes[::-1], strict=True)
    pair = max(pairs, key=lambda two: two[0].height_um - two[1].height_um)
    scales = np.array([plane.geometry.magnification for plane in pair])
    distances_um, gain = np.array([plane.distance_um for plane in pair]), 0.0
    middle_um = math.sqrt(abs(distances_um.prod()))
    pyramids = (Pyramid(Measurement((plane,), measurement.optics)) for plane in pair)
    patches = [patch_for(pyramid, middle_um, monitor) for pyramid in pyramids]
    for kind in [compact] if patches[0].is_shaded() else [compact, clear]:
        for own, patch in enumerate(patches):
            # At the other's distance, a frame would have the other's magnification too.
            costs = patch.costs(kind, distances_um * (scales / scales[own]) ** 2, _SHORT_FIT)
            gain += float(costs[own] - costs[1 - own])
    return gain
