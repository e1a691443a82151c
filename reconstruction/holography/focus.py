"""Autofocus."""

import math

import numpy as np
import torch

from unlensed.reconstruction.compute import choose_device
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.alignment import aligned
from unlensed.reconstruction.holography.depth import depth_stack, squared_gradient
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.refocuser import Refocuser
from unlensed.reconstruction.holography.ring_focus import (
    LEAST_SCORE,
    REVERSED_MARGIN,
    ring_scores,
    trial_distances,
)
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.holography.solver import accelerated, default_weight
from unlensed.reconstruction.optics import MAX_DISTANCE_UM
from unlensed.reconstruction.peaks import peaks_of
from unlensed.reconstruction.result import Focus, Monitor, Reconstruction, Step, unwatched

_SIDE_PX = 2048
_NEARER, _FURTHER = 3.3, 2.0  # how far beyond the range to look for a better peak
_LEAST_PROMINENCE = 0.4
_BROAD = 0.08  # a peak's width at two thirds of its height, over its distance
_REFINING_ROUNDS = 3
_TOG_TRIALS = 41
_ROUNDING = 1e-5


def autofocus(
    holograms: Holograms,
    range_um: tuple[float, float] | None = None,
    *,
    metric: FocusMetric = "rings",
    device: str = "auto",
    monitor: Monitor = unwatched,
) -> Focus:
    """The first frame's distance. Of `holograms.distances_um`, only the differences count.

    The default range runs from a few depths of field to where the first fringe fills a quarter of
    the frame.
    """
    optics = holograms.optics
    width_um = min(holograms.shape) * optics.pitch_um
    nearest_um = 2 * optics.depth_of_field_um
    furthest_um = min((width_um / 8) ** 2 / optics.medium_wavelength_um, MAX_DISTANCE_UM)
    near_um, far_um = range_um or (nearest_um, max(furthest_um, 10 * nearest_um))
    if not 0 < near_um < far_um <= MAX_DISTANCE_UM:
        raise ValueError(f"a focus range runs from above 0 to at most {MAX_DISTANCE_UM / 1e6:g} m")
    if metric == "tog":
        return _tog_focus(
            Measurement.of(holograms.only(0), choose_device(device)), near_um, far_um, monitor
        )
    measurement = Measurement.of(holograms, choose_device(device), monitor)
    return _ring_focus(measurement.liveliest(_SIDE_PX), near_um, far_um, monitor)


def _ring_focus(measurement: Measurement, near_um: float, far_um: float, monitor: Monitor) -> Focus:
    trials = trial_distances(measurement, near_um / _NEARER, far_um * _FURTHER)
    orders = [measurement, measurement.reversed()][: len(set(measurement.distances_um))]
    curves = [ring_scores(order, trials, monitor).cpu().numpy() for order in orders]
    backwards = bool(curves[-1].max() > REVERSED_MARGIN * curves[0].max())
    distances, scores = np.array(trials), curves[backwards]
    within = (near_um <= distances) & (distances <= far_um)

    def found(distance_um: float | None, reason: str = "") -> Focus:
        return Focus(
            distance_um, reason, distances[within].tolist(), scores[within].tolist(), backwards
        )

    clear = [
        peak
        for peak in peaks_of(scores, LEAST_SCORE)
        if peak.prominence > _LEAST_PROMINENCE * scores[peak.place]
    ]
    if not clear:
        return found(
            None,
            "no distance stands out; the field may be blank, or its focus far outside the range",
        )
    ranked = sorted(clear, key=lambda peak: -scores[peak.place])
    best, top = next((peak for peak in ranked if within[peak.place]), None), ranked[0].place
    # A peak has weaker echoes at multiples of its distance, and lens-like samples add more.
    if best is None or scores[best.place] < 0.7 * scores[top]:
        return found(None, f"the focus lies outside the range, near {distances[top]:.0f} µm")
    around = slice(best.place - 1, best.place + 2)
    distance_um = _vertex(distances[around], scores[around])
    edges = np.interp(best.edges, range(len(trials)), trials)
    if (width_um := float(edges[1] - edges[0])) > _BROAD * distance_um:
        distance_um = _refine(orders[backwards].focused_at(distance_um), width_um, monitor)
    if not near_um <= distance_um <= far_um:
        return found(None, f"the focus lies outside the range, near {distance_um:.0f} µm")
    return found(distance_um)


def _refine(measurement: Measurement, width_um: float, monitor: Monitor) -> float:
    """Cells and beads act as lenses, which broadens the peak and pulls it towards the sensor.

    Their twin-free field is simplest where they are: the field and its amplitude vary least.
    """
    # Small enough to solve many times, yet holding its own fringes.
    margin_px = measurement.optics.margin_px(measurement.distances_um[0], most=256)
    part = measurement.liveliest(max(2 * margin_px, 256))
    part = aligned(part, monitor) or part
    start_um = distance_um = float(part.distances_um[0])
    for _ in range(_REFINING_ROUNDS):
        solution = accelerated(part, default_weight(part), 20, monitor)
        offsets_um = start_um - distance_um + np.linspace(-0.5, 1, 19) * min(width_um, start_um / 2)
        layers = depth_stack(
            Reconstruction(solution.planes), part.optics, offsets_um.tolist(), monitor
        )
        costs = np.array([_variation(layer.planes) for layer in layers])
        lowest = int(costs.argmin()) - 1
        if not 0 <= lowest < len(costs) - 2:  # no minimum, as when only fringes are in view
            return start_um
        step_um = _vertex(offsets_um[lowest : lowest + 3], -costs[lowest : lowest + 3])
        distance_um += step_um
        part = part.focused_at(distance_um)
        if abs(step_um) < 0.005 * distance_um:
            break
    return max(distance_um, start_um)  # no lens pushes the peak the other way


def _variation(planes: torch.Tensor) -> float:
    """Softened, or the solver's own flat patches would hold the focus where it began."""
    edge = min(planes.shape[1:]) // 16
    inner = planes[:, edge : planes.shape[1] - edge, edge : planes.shape[2] - edge]
    field, amplitude = squared_gradient(inner), squared_gradient(torch.hypot(*inner)[None])
    softening = 0.5 * field.mean()
    return float((field + softening).sqrt().mean() + (amplitude + softening).sqrt().mean())


def _tog_focus(measurement: Measurement, near_um: float, far_um: float, monitor: Monitor) -> Focus:
    """The maximum of the Tamura coefficient √(std / mean) of |∇U|, as published."""
    image = measurement.planes[0].amplitude.square()
    refocuser = Refocuser(
        image.shape, **dict(measurement.optics), distance_um=near_um, device=image.device
    )
    curve: dict[float, float] = {}

    def best_of(distances_um: np.ndarray) -> int:
        for distance_um in distances_um.tolist():
            monitor(Step(min(len(curve) / (2 * _TOG_TRIALS), 1)))
            if distance_um not in curve:
                refocuser.distance_um = distance_um
                spread, mean = torch.std_mean(squared_gradient(refocuser.planes(image)).sqrt_())
                curve[distance_um] = math.sqrt(float(spread) / max(float(mean), 1e-12))
        return int(np.argmax([curve[each] for each in distances_um.tolist()]))

    distances = np.geomspace(near_um, far_um, _TOG_TRIALS)
    best, distance_um = best_of(distances), None
    reason = "the curve is flat or highest at an end of the range"
    stands_out = max(curve.values()) > 1.03 * np.median(list(curve.values()))
    if 0 < best < _TOG_TRIALS - 1 and stands_out and measurement.contrast() > _ROUNDING:
        while distances[best + 1] - distances[best - 1] > 1e-3 * distances[best]:
            distances = np.linspace(distances[best - 1], distances[best + 1], 7)
            best = min(max(best_of(distances), 1), 5)
        distance_um, reason = float(distances[best]), ""
    return Focus(distance_um, reason, sorted(curve), [curve[each] for each in sorted(curve)])


def _vertex(places: np.ndarray, values: np.ndarray) -> float:
    """The top of the parabola through three points, kept between them."""
    curvature, slope, _ = np.polyfit(places - places[1], values, 2)
    top = places[1] - slope / (2 * curvature) if curvature < 0 else places[values.argmax()]
    return float(np.clip(top, places[0], places[2]))
