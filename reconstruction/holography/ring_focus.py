"""Focus and order from the rings of a whole stack."""

import math

import numpy as np
import torch

from unlensed.reconstruction.core.peaks import summits
from unlensed.reconstruction.core.spectral import phasor
from unlensed.reconstruction.holography.fit_search import gain_by_reversing
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.rings import LEAST_SCORE, RingScorer, ring_scorer
from unlensed.reconstruction.result import Monitor, Step

# To reverse a stack, fits must gain by it or, if a narrow peak of rings clearly asks for it, not
# lose much. Set on simulated stacks.
_CLEAR_RINGS, _NARROW = 1.25, 0.1
_LEAST_GAIN, _MOST_LOSS = 0.04, 0.5
_GLANCE_SIDE_PX = 512

_Ripples = dict[torch.Tensor, tuple[torch.Tensor, torch.Tensor]]


def scorer_for(measurement: Measurement) -> RingScorer:
    return ring_scorer(measurement.shape, measurement.optics, measurement.device)


def ring_scores(
    scorer: RingScorer,
    orders: list[Measurement],
    distances_um: list[float],
    monitor: Monitor,
    known: _Ripples | None = None,
) -> torch.Tensor:
    """For each order of one stack, at each distance of its first plane.

    `known` gathers the frames' ripples, for another call on the same frames.
    """
    totals, variances, known = [], [], {} if known is None else known
    for order in orders:
        total, variance = torch.zeros_like(scorer.turns) + 0j, torch.zeros_like(scorer.turns)
        for plane in order.planes:
            monitor(Step(0))
            if (key := plane.amplitude) not in known:
                known[key] = scorer.ripples(plane.amplitude.square()[None])
            offset_um, (ripple, own) = plane.distance_um - order.distances_um[0], known[key]
            total += ripple[0] * phasor(4 * math.pi * offset_um * scorer.turns)
            variance += own[0]
        totals.append(total)
        variances.append(variance)
    return scorer.scores(torch.stack(totals), torch.stack(variances), distances_um, monitor)


def is_reversed(measurement: Measurement, monitor: Monitor) -> bool:
    """The planes' rings add up only if their distances are in the right order.

    A round sample has rings of its own, which may favour either order, so fits must agree.
    """
    heights_um = measurement.heights_um
    if np.allclose(heights_um, heights_um[::-1], rtol=1e-9):
        return False
    if max(measurement.shape) > _GLANCE_SIDE_PX:
        _, given, opposite = _both_orders(
            measurement.highest_contrast_part(_GLANCE_SIDE_PX), monitor
        )
        if given.max() > max(LEAST_SCORE, _CLEAR_RINGS * opposite.max()):
            return False
    trials, given, opposite = _both_orders(measurement, monitor)
    if (top := opposite.max()) <= max(LEAST_SCORE, rival := given.max()):
        return False
    clear_peaks = summits(trials, opposite, max(top * 0.9, _CLEAR_RINGS * rival))
    asked = any(peak.width < _NARROW for peak in clear_peaks)
    return gain_by_reversing(measurement, monitor) > (-_MOST_LOSS if asked else _LEAST_GAIN)


def _both_orders(measurement: Measurement, monitor: Monitor) -> list[np.ndarray]:
    """Distances of the nearest plane, and the scores there as given and reversed."""
    nearest_um = min(measurement.distances_um)
    trials = np.array(scorer_for(measurement).trial_distances(0.8 * nearest_um, 1.2 * nearest_um))
    known: _Ripples = {}
    curves = []
    for order in (measurement, measurement.reversed()):
        firsts_um = (trials + (order.distances_um[0] - nearest_um)).tolist()
        curves.append(ring_scores(scorer_for(order), [order], firsts_um, monitor, known)[0])
    return [trials, *(curve.cpu().numpy() for curve in curves)]
