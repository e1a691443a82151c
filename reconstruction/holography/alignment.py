"""Putting a stack in order, and correcting its sideways drift and errors of height."""

from dataclasses import replace

import numpy as np

from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.poses import found_poses
from unlensed.reconstruction.holography.ring_focus import is_reversed
from unlensed.reconstruction.result import Monitor

_POSE_SIDE_PX, _ORDER_SIDE_PX = 512, 1024
_SUSPECT_SHARE = 0.25  # of the stack's span


def corrected(given: Measurement, monitor: Monitor, *, align: bool = True) -> Measurement:
    """In order and aligned. Its report and advice say what was changed."""
    measurement, advice = given, []
    if align:
        if is_reversed(given.highest_contrast_part(_ORDER_SIDE_PX), monitor):
            given = given.reversed()
            advice.append(
                "The frames fit their distances only in reverse order, so they were reversed."
            )
        if not (better := aligned(given, monitor)):
            advice.append("The frames have no fringes in common, so they were not aligned.")
        measurement = better or given
    errors_um = np.subtract(measurement.heights_um, given.heights_um)
    if np.abs(errors_um).max() > _SUSPECT_SHARE * np.ptp(given.heights_um) > 0:
        advice.append("The heights are far from those given. Check the spacing.")
    corrections = {
        "distances_um": np.round(measurement.heights_um, 3).tolist(),
        "height_errors_um": errors_um.round(3).tolist(),
        "drift_down_right_px": [
            [round(shift / given.optics.pitch_um, 3) for shift in plane.shift_um]
            for plane in measurement.planes
        ],
    }
    return replace(measurement, report=given.report | corrections, advice=(*given.advice, *advice))


def aligned(measurement: Measurement, monitor: Monitor) -> Measurement | None:
    """With the first plane as the reference. None if the frames have no fringes in common."""
    if len(measurement.planes) == 1:
        return measurement
    poses = found_poses(measurement.highest_contrast_part(_POSE_SIDE_PX), monitor)
    if poses is None:
        return None
    planes = (
        plane.moved(distance_um=distance, shift_um=(down, right))
        for plane, (distance, down, right) in zip(measurement.planes, poses.tolist(), strict=True)
    )
    return replace(measurement, planes=tuple(planes))
