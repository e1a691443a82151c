"""Autofocus."""

from dataclasses import replace

import numpy as np

from unlensed.reconstruction.core.compute import choose_device
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.focus_evidence import Finding, RingCurve, weighed
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.ring_focus import is_reversed, ring_scores, scorer_for
from unlensed.reconstruction.holography.rings import LEAST_SCORE
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.holography.source_focus import Range, source_focus
from unlensed.reconstruction.holography.tilt_search import found_slant
from unlensed.reconstruction.holography.tog_focus import tog_focus
from unlensed.reconstruction.optics import MAX_DISTANCE_UM
from unlensed.reconstruction.result import Focus, Monitor, unwatched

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
    search = tog_focus if metric == "tog" else _weighed_focus
    sensed = Measurement.on_sensor(holograms, choose_device(device), monitor)
    if sensed.source:
        return source_focus(sensed, _whole_range_um(sensed), range_um, search, monitor)
    return search(sensed, range_um or _whole_range_um(sensed), monitor)


def _whole_range_um(measurement: Measurement) -> Range:
    optics = measurement.optics
    width_um = min(measurement.shape) * optics.pitch_um
    nearest_um = 2 * optics.depth_of_field_um
    furthest_um = min((width_um / 4) ** 2 / optics.medium_wavelength_um, MAX_DISTANCE_UM)
    return nearest_um, max(furthest_um, 10 * nearest_um)


def other_focus_um(measurement: Measurement) -> float | None:
    """Where the first frame's fringes put the sample, if they rule out the distance that it has.

    Quick if the rings agree with that distance, or if there are none to disagree.
    """
    part = measurement.highest_contrast_part(_CHECKED_SIDE_PX)
    given_um = part.distances_um[0]
    if given_um < (depth_um := part.optics.depth_of_field_um):
        return None
    range_um = given_um / _CHECKED_FACTOR, given_um * _CHECKED_FACTOR
    scorer, harmless_um = scorer_for(part), max(_HARMLESS * given_um, depth_um)
    harmless_um += part.tilt.reach_um(part.shape, part.optics.pitch_um) if part.tilt else 0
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
    return part.planes[0].geometry.true_um(
        found.distance_um + measurement.distances_um[0] - given_um
    )


def _weighed_focus(whole: Measurement, range_um: Range, monitor: Monitor) -> Focus:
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
    found = _at_the_centre(found, whole, by_rings=found.scores is rings.curve[1])
    found_um, (least_um, most_um) = true_um(found.distance_um), map(true_um, found.plausible_um)
    if not near_um <= found.distance_um <= far_um:
        return Focus(None, f"the focus lies outside the range, near {found_um:.0f} µm", *curve)
    backwards = backwards and is_reversed(
        measurement.at_heights((found_um + heights_um - heights_um[-1]).tolist()), monitor
    )
    return Focus(found_um, "", *curve, backwards, plausible_um=(least_um, most_um))


def _at_the_centre(found: Finding, measurement: Measurement, *, by_rings: bool) -> Finding:
    """What is found of a tilted sample is the distance of its liveliest part."""
    first, optics = measurement.planes[0], measurement.optics
    if not (slant := found_slant(first.amplitude, optics, found.distance_um, squared=True)):
        return found
    # Rings and fits both err towards the sensor, so the further is right.
    centre_um = max(slant.centre_um, 0 if by_rings else slant.fitted_centre_um(optics) or 0)
    reach_um = slant.tilt.reach_um(measurement.shape, optics.pitch_um)
    if abs(centre_um - found.distance_um) > 2 * reach_um:
        return found
    least_um, most_um = (each + centre_um - found.distance_um for each in found.plausible_um)
    return replace(found, distance_um=centre_um, plausible_um=(least_um, most_um))
