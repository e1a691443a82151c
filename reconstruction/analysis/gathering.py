"""Bringing objects at any depths into focus in one picture.

The whole picture first goes to the depth of most objects, and any others are then moved there.
"""

from collections.abc import Callable

import numpy as np

from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.segmentation import weighted_median
from unlensed.reconstruction.analysis.survey import Survey

_MOST_SHIFTS, _WORTH_A_SHIFT = 2, 1.01  # the latter is a gain in focus


def gathered(
    image: SampleImage,
    span_um: tuple[float, float],
    device: str,
    pause: Callable[[], None],
) -> tuple[Survey, np.ndarray]:
    """The survey of that picture, and the offset by which each of its pixels was refocused."""
    first = survey = Survey.of(image, span_um)
    plane_um = 0.0
    for _ in range(_MOST_SHIFTS):
        if not (shift_um := _common_offset_um(survey)):
            break
        from unlensed.reconstruction.analysis.peeling import refocused  # imports torch

        pause()
        plane_um += shift_um
        around_um = span_um[0] - plane_um, span_um[1] - plane_um
        moved = refocused(first.image.field(), image, plane_um, device)
        survey = Survey.of(image.with_field(moved), around_um)
    if not (survey.blurred | survey.ringed).any():
        return survey, np.broadcast_to(np.float32(plane_um), image.shape)
    from unlensed.reconstruction.analysis.peeling import Peeler

    peeler = Peeler(survey, (span_um[0] - plane_um, span_um[1] - plane_um), device)
    return peeler.run(pause), peeler.offsets_um + np.float32(plane_um)


def _common_offset_um(survey: Survey) -> float:
    """Or 0, if the objects would hardly gain from it."""
    focus, usable = survey.focus, survey.has_focus
    if not usable.any():
        return 0.0
    weights = np.sqrt(focus.strengths[usable])
    offset_um, gain = (weighted_median(x[usable], weights) for x in (focus.offsets_um, focus.gains))
    return offset_um * (gain > _WORTH_A_SHIFT and abs(offset_um) > survey.image.depth_of_field_um)
