"""Autofocus."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from unlensed.reconstruction.core.compute import choose_device
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.depth import squared_gradient
from unlensed.reconstruction.holography.detail_focus import sharpest_detail
from unlensed.reconstruction.holography.focus_evidence import Finding, RingCurve, weighed
from unlensed.reconstruction.holography.focus_patches import spread_px
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.projection import corner_slope
from unlensed.reconstruction.holography.refocuser import Refocuser
from unlensed.reconstruction.holography.ring_focus import is_reversed, ring_scores, scorer_for
from unlensed.reconstruction.holography.rings import LEAST_SCORE
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.holography.tilt_search import found_slant
from unlensed.reconstruction.optics import MAX_DISTANCE_UM
from unlensed.reconstruction.result import Focus, Monitor, Step, unwatched, within

_SIDE_PX = 2048
_NEARER, _FURTHER = 3.3, 2.0  # how far beyond the range to look for a better peak
_NOTHING_STANDS_OUT = (
    "no distance stands out; the field may be blank or too smooth, or its focus far outside the "
    "range"
)
_CHECKED_SIDE_PX, _CHECKED_FACTOR = 512, 3
_SECONDING = 0.5  # of the highest peak, which may be the focus of wide cells
_MOST_PULL = 0.1  # of the distance: lenses draw a broad peak so far towards the sensor
_HARMLESS = 0.04  # of the distance; simulated cells then keep their optical path within 5 %
_TOG_TRIALS = 41
_ROUNDING = 1e-5
_SLANTED = 0.08  # a slope of rays whose fringes seem 1 % further off than they are
_SAME_SCALE, _SECOND_SEARCH, _UP_TO_SOURCE = 1.1, 1.4, 0.9999
_BINNED_SPREAD_PX, _VAGUE, _CLEAR_DETAIL = 700, 1.06, 2.0

_Range = tuple[float, float]
_Search = Callable[[Measurement, _Range, Monitor], Focus]
"""Takes a range at the measurement's own scale, and gives true distances."""


def autofocus(
    holograms: Holograms,
    range_um: tuple[float, float] | None = None,
    *,
    metric: FocusMetric = "rings",
    device: str = "auto",
    monitor: Monitor = unwatched,
) -> Focus:
    """The first frame's distance. Of `holograms.distances_um`, only the differences count.

    The default range runs from a few depths of field to where the first fringe fills half of the
    frame.
    """
    if range_um and not 0 < range_um[0] < range_um[1] <= MAX_DISTANCE_UM:
        raise ValueError(f"a focus range runs from above 0 to at most {MAX_DISTANCE_UM / 1e6:g} m")
    if metric == "tog":
        holograms = holograms.only(0)
    search = _tog_focus if metric == "tog" else _weighed_focus
    sensed = Measurement.on_sensor(holograms, choose_device(device), monitor)
    if sensed.source:
        return _point_source_focus(sensed, range_um, search, monitor)
    return search(sensed, range_um or _whole_range_um(sensed), monitor)


def _whole_range_um(measurement: Measurement) -> _Range:
    optics = measurement.optics
    width_um = min(measurement.shape) * optics.pitch_um
    nearest_um = 2 * optics.depth_of_field_um
    furthest_um = min((width_um / 4) ** 2 / optics.medium_wavelength_um, MAX_DISTANCE_UM)
    return nearest_um, max(furthest_um, 10 * nearest_um)


def _point_source_focus(
    sensed: Measurement, range_um: _Range | None, search: _Search, monitor: Monitor
) -> Focus:
    """First at the sensor's scale. The distance found gives each frame its own, to search again."""
    source, offsets_um = sensed.source, np.subtract(sensed.heights_um, sensed.heights_um[0])
    assert source and source.source_distance_um
    wide = corner_slope(source, sensed.shape) > _SLANTED

    def within_um(level: Measurement, near_um: float, far_um: float) -> _Range:
        plain_um, limit_um = level.planes[0].geometry.plain_um, _UP_TO_SOURCE * source_um
        if range_um:
            near_um = max(near_um, plain_um(min(range_um[0], limit_um)))
            far_um = min(far_um, plain_um(min(range_um[1], limit_um)))
        return near_um, max(far_um, 1.01 * near_um)

    source_um, rough = source.source_distance_um, within(monitor, 0, 0.5)
    if range_um:
        source.magnification(range_um[0])  # refuses a range behind the source
    first = replace(sensed, planes=sensed.planes[:1]).at_heights([0], wide=wide)
    near_um, far_um = _whole_range_um(first)
    whole_um = within_um(first, 0 if range_um else near_um, far_um)
    focus = search(first, whole_um, rough)
    if focus.distance_um is None:
        if len(offsets_um) == 1 or offsets_um.max() >= source_um:
            return focus
        # A noisy stack's rings still add up, if the source is too far to change its scale much.
        focus = search(sensed.at_heights(offsets_um.tolist(), wide=wide), whole_um, rough)
    if (found_um := focus.distance_um) is None or found_um + np.ptp(offsets_um) >= source_um:
        return focus
    if len(offsets_um) == 1 and source.magnification(found_um) < _SAME_SCALE:
        return focus
    level = sensed.at_heights((found_um + offsets_um).tolist(), wide=wide)
    plain_um, fine = level.distances_um[0], within(monitor, 0.5, 1)
    around_um = within_um(level, plain_um / _SECOND_SEARCH, plain_um * _SECOND_SEARCH)
    if detailed := _by_detail(level, focus, around_um, fine):
        if len(offsets_um) == 1:
            return detailed
        return replace(detailed, reversed=search(level, around_um, fine).reversed)
    better = search(level, around_um, fine)
    return focus if better.distance_um is None else better


def _by_detail(
    level: Measurement, rough: Focus, range_um: _Range, monitor: Monitor
) -> Focus | None:
    """If a vague focus came from binned pixels, and whole ones show a clear one near it."""
    geometry = level.planes[0].geometry
    if not rough.plausible_um or spread_px(level.optics, geometry.distance_um) < _BINNED_SPREAD_PX:
        return None
    least_um, most_um = map(geometry.plain_um, rough.plausible_um)
    if most_um < _VAGUE * least_um:
        return None
    peak = sharpest_detail(level.highest_contrast_part(_SIDE_PX), monitor)
    if not peak or peak.prominence < _CLEAR_DETAIL or not range_um[0] < peak.place < range_um[1]:
        return None
    least_um, most_um = (geometry.true_um(peak.place * (1 + by * peak.width)) for by in (-0.5, 0.5))
    found_um = geometry.true_um(peak.place)
    return replace(rough, distance_um=found_um, plausible_um=(least_um, most_um))


def other_focus_um(measurement: Measurement) -> float | None:
    """Where the first frame's fringes put the sample, if they rule out the distance that it has.

    Quick if the rings agree with that distance, or if there are none to disagree.
    """
    given_um, part = (
        measurement.distances_um[0],
        measurement.highest_contrast_part(_CHECKED_SIDE_PX),
    )
    if given_um < (depth_um := part.optics.depth_of_field_um):
        return None
    range_um = given_um / _CHECKED_FACTOR, given_um * _CHECKED_FACTOR
    scorer, harmless_um = scorer_for(part), max(_HARMLESS * given_um, depth_um)
    trials = scorer.trial_distances(*range_um)
    scores = ring_scores(scorer, [part], trials, unwatched)[0]
    if scores.max() < LEAST_SCORE or abs(trials[int(scores.argmax())] - given_um) < harmless_um:
        return None
    rings = RingCurve(np.array(trials), scores.cpu().numpy(), range_um)
    for peak in rings.peaks:
        # Lenses only pull peaks nearer, so a higher one beyond the distance speaks against it.
        if peak.place > given_um + harmless_um:
            break
        pull_um = max(min(peak.width, _MOST_PULL) * given_um, harmless_um)
        if peak.height > _SECONDING * rings.peaks[0].height and given_um - peak.place < pull_um:
            return None
    found = weighed(part, rings, range_um, unwatched)
    if not found or found.plausible_um[0] <= given_um <= found.plausible_um[1]:
        return None
    if abs(found.distance_um - given_um) <= harmless_um:
        return None
    return part.planes[0].geometry.true_um(found.distance_um)


def _weighed_focus(whole: Measurement, range_um: _Range, monitor: Monitor) -> Focus:
    measurement, (near_um, far_um) = whole.highest_contrast_part(_SIDE_PX), range_um
    true_um, heights_um = measurement.planes[0].geometry.true_um, np.array(measurement.heights_um)
    trials = (scorer := scorer_for(measurement)).trial_distances(
        near_um / _NEARER, far_um * _FURTHER
    )
    orders, rise_um = [measurement], heights_um[0] - heights_um[-1]
    if np.ptp(heights_um):
        orders += [measurement.at_heights((heights_um[::-1] + rise_um).tolist())]
    curves = ring_scores(scorer, orders, trials, monitor).cpu().numpy()
    backwards = bool(curves[-1].max() > curves[0].max())
    rings = RingCurve(np.array(trials), curves[int(backwards)], range_um)
    found = weighed(measurement, rings, range_um, monitor)
    distances_um, scores = (found.distances_um, found.scores) if found else rings.curve
    inside = (near_um <= distances_um) & (distances_um <= far_um)
    curve = list(map(true_um, distances_um[inside].tolist())), scores[inside].tolist()
    if not found:
        return Focus(None, _NOTHING_STANDS_OUT, *curve)
    found = _at_the_centre(found, whole)
    found_um, (least_um, most_um) = true_um(found.distance_um), map(true_um, found.plausible_um)
    if not near_um <= found.distance_um <= far_um:
        return Focus(None, f"the focus lies outside the range, near {found_um:.0f} µm", *curve)
    backwards = backwards and is_reversed(
        measurement.at_heights((found_um + heights_um - heights_um[-1]).tolist()), monitor
    )
    return Focus(found_um, "", *curve, backwards, plausible_um=(least_um, most_um))


def _at_the_centre(found: Finding, measurement: Measurement) -> Finding:
    """What is found of a tilted sample is the distance of its liveliest part."""
    first, optics = measurement.planes[0], measurement.optics
    slant = found_slant(first.amplitude, optics, found.distance_um, squared=True)
    if not slant or slant.width > _MOST_PULL:
        return found
    centre_um, width = slant.centre_um, slant.width
    plausible_um = centre_um * (1 - width / 2), centre_um * (1 + width)
    return replace(found, distance_um=centre_um, plausible_um=plausible_um)


def _tog_focus(measurement: Measurement, range_um: _Range, monitor: Monitor) -> Focus:
    """The maximum of the Tamura coefficient √(std / mean) of |∇U|, as published."""
    (near_um, far_um), true_um = range_um, measurement.planes[0].geometry.true_um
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
        distance_um, reason = true_um(float(distances[best])), ""
    tried_um = sorted(curve)
    return Focus(distance_um, reason, list(map(true_um, tried_um)), [curve[z] for z in tried_um])
