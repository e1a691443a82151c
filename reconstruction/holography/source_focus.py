"""Autofocus under a point source, whose magnification is unknown until the distance is found."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unlensed.reconstruction.holography.detail_focus import sharpest_detail
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.projection import corner_slope
from unlensed.reconstruction.result import Focus, Monitor, within

Range = tuple[float, float]
Search = Callable[[Measurement, Range, Monitor], Focus]
"""Takes a range at the measurement's own scale, and gives true distances."""

_SLANTED = 0.08  # a slope of rays whose fringes seem 1 % further off than they are
_SAME_SCALE, _SECOND_SEARCH, _UP_TO_SOURCE = 1.1, 1.4, 0.9999
_BINNED_SPREAD_PX = 700  # wider fringes are fitted on pixels binned eight times or more
_VAGUE = 1.06  # the most plausible distance over the least


def source_focus(
    sensed: Measurement, whole_um: Range, range_um: Range | None, search: Search, monitor: Monitor
) -> Focus:
    """First at the sensor's scale, over `whole_um`, and then at the scale that this gives.

    `range_um` holds true distances, and may reach past the source.
    """
    source, offsets_um = sensed.source, np.subtract(sensed.heights_um, sensed.heights_um[0])
    assert source and source.source_distance_um
    source_um = source.source_distance_um
    wide, single = corner_slope(source, sensed.shape) > _SLANTED, len(offsets_um) == 1
    rough, fine = within(monitor, 0, 0.5), within(monitor, 0.5, 1)
    if range_um:
        source.magnification(range_um[0])  # refuses a range behind the source
        range_um = range_um[0], min(range_um[1], _UP_TO_SOURCE * source_um)
        whole_um = 0, whole_um[1]

    first = replace(sensed, planes=sensed.planes[:1]).at_heights([0], wide=wide)
    whole_um = _narrowed(whole_um, range_um, first)
    focus = search(first, whole_um, rough)
    if focus.distance_um is None and not single and np.ptp(offsets_um) < source_um:
        # A noisy stack's rings still add up, if the source is too far to change its scale much.
        focus = search(sensed.at_heights(offsets_um.tolist(), wide=wide), whole_um, rough)
    if (found_um := focus.distance_um) is None or found_um + np.ptp(offsets_um) >= source_um:
        return focus
    if single and source.magnification(found_um) < _SAME_SCALE:
        return focus

    level = sensed.at_heights((found_um + offsets_um).tolist(), wide=wide)
    plain_um = level.distances_um[0]
    around_um = _narrowed((plain_um / _SECOND_SEARCH, plain_um * _SECOND_SEARCH), range_um, level)
    if detailed := _by_detail(level, focus, around_um, fine):
        return replace(detailed, reversed=not single and search(level, around_um, fine).reversed)
    better = search(level, around_um, fine)
    return focus if better.distance_um is None else better


def _narrowed(plain_um: Range, true_um: Range | None, level: Measurement) -> Range:
    """A range at this measurement's scale, less what lies outside a range of true distances."""
    if not true_um:
        return plain_um
    near_um, far_um = map(level.planes[0].geometry.plain_um, true_um)
    near_um = max(near_um, plain_um[0])
    return near_um, max(min(far_um, plain_um[1]), 1.01 * near_um)


def _by_detail(level: Measurement, rough: Focus, range_um: Range, monitor: Monitor) -> Focus | None:
    """If a vague focus came from binned pixels, and whole ones show a clear one near it."""
    geometry = level.planes[0].geometry
    if not rough.plausible_um or level.optics.fresnel_px(geometry.distance_um) < _BINNED_SPREAD_PX:
        return None
    least_um, most_um = map(geometry.plain_um, rough.plausible_um)
    if most_um < _VAGUE * least_um or not (found := sharpest_detail(level, monitor)):
        return None
    least_um, found_um, most_um = found
    if not range_um[0] < geometry.plain_um(found_um) < range_um[1]:
        return None
    return replace(rough, distance_um=found_um, plausible_um=(least_um, most_um))
