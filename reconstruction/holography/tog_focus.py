"""Focus by the Tamura coefficient of the gradient, as published."""

import math

import numpy as np
import torch

from unlensed.reconstruction.holography.depth import squared_gradient
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.refocuser import Refocuser
from unlensed.reconstruction.holography.source_focus import Range
from unlensed.reconstruction.result import Focus, Monitor, Step

_TRIALS = 41
_ROUNDING = 1e-5


def tog_focus(measurement: Measurement, range_um: Range, monitor: Monitor) -> Focus:
    """The maximum of the Tamura coefficient √(std / mean) of |∇U|."""
    (near_um, far_um), true_um = range_um, measurement.planes[0].geometry.true_um
    image = measurement.planes[0].amplitude.square()
    refocuser = Refocuser(
        image.shape, **dict(measurement.optics), distance_um=near_um, device=image.device
    )
    curve: dict[float, float] = {}

    def best_of(distances_um: np.ndarray) -> int:
        for distance_um in distances_um.tolist():
            monitor(Step(min(len(curve) / (2 * _TRIALS), 1)))
            if distance_um not in curve:
                refocuser.distance_um = distance_um
                spread, mean = torch.std_mean(squared_gradient(refocuser.planes(image)).sqrt_())
                curve[distance_um] = math.sqrt(float(spread) / max(float(mean), 1e-12))
        return int(np.argmax([curve[each] for each in distances_um.tolist()]))

    distances = np.geomspace(near_um, far_um, _TRIALS)
    best, distance_um = best_of(distances), None
    reason = "the curve is flat or highest at an end of the range"
    stands_out = max(curve.values()) > 1.03 * np.median(list(curve.values()))
    if 0 < best < _TRIALS - 1 and stands_out and measurement.contrast() > _ROUNDING:
        while distances[best + 1] - distances[best - 1] > 1e-3 * distances[best]:
            distances = np.linspace(distances[best - 1], distances[best + 1], 7)
            best = min(max(best_of(distances), 1), 5)
        distance_um, reason = true_um(float(distances[best])), ""
    tried_um = sorted(curve)
    return Focus(distance_um, reason, list(map(true_um, tried_um)), [curve[z] for z in tried_um])
