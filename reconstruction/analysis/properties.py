"""The columns of the table of objects."""

import cv2
import numpy as np

from unlensed.reconstruction.analysis.objects import Columns
from unlensed.reconstruction.analysis.segmentation import Segments
from unlensed.reconstruction.analysis.survey import Survey

_OPAQUE = 0.35  # of the light gets through, or less; blur lets much past a small speck
_TOO_DARK = 0.1  # an amplitude, below which the phase is a guess
_TOO_STEEP_RAD = 2.8  # between neighbours; π would be a whole turn in doubt
_MOST_DOUBTFUL = 0.02  # of an object's pixels
_LEAST_LIGHT = 1e-4
_STAIRS = 0.948  # a smooth outline's length, over that of the path through its pixels


def properties(survey: Survey, refocused_um: np.ndarray, increment: float) -> Columns:
    """Of each object, given the offset by which each pixel was refocused."""
    image, inside = survey.image, survey.segments.inside
    row, column = _centres(survey)
    blurred = survey.blurred
    offsets_um = refocused_um[row.round().astype(int), column.round().astype(int)]
    offsets_um = offsets_um + survey.focus.offsets_um * survey.has_focus
    enlargement = image.enlargement(offsets_um)
    pitches_um = image.optics.pitch_um / enlargement
    areas_um2 = inside.areas * pitches_um**2
    volumes_um3 = survey.segments.delay * pitches_um**2 * image.optics.wavelength_um / (2 * np.pi)
    amplitudes = inside.of(image.amplitude)
    light = (inside.sum(amplitudes * amplitudes) / inside.areas).clip(_LEAST_LIGHT)
    doubtful = inside.sum(_doubtful(survey, amplitudes)) > _MOST_DOUBTFUL * inside.areas
    opaque = light < _OPAQUE
    reliable = image.reliable & ~blurred & (opaque | ~doubtful)
    lengths, widths, angles = _ellipses(survey.segments)
    # An outline runs through the pixels' centres, half a pixel inside the edge.
    perimeters = (
        np.array([cv2.arcLength(each, True) for each in survey.segments.outlines]) * _STAIRS + np.pi
    )
    x_um = image.origin_um[0] + column * image.optics.pitch_um
    y_um = image.origin_um[1] + row * image.optics.pitch_um
    return {
        "x_um": x_um,
        "y_um": y_um,
        "z_um": image.plane_um(x_um, y_um) + offsets_um / enlargement,
        "area_um2": areas_um2,
        "diameter_um": 2 * np.sqrt(areas_um2 / np.pi),
        "dry_mass_pg": volumes_um3 / increment,
        "optical_volume_um3": volumes_um3,
        "absorbance": -np.log10(light),
        "length_um": lengths * pitches_um,
        "width_um": widths * pitches_um,
        "angle_deg": angles,
        "eccentricity": np.sqrt(1 - (widths / lengths) ** 2),
        "perimeter_um": perimeters * pitches_um,
        "circularity": np.minimum(4 * np.pi * inside.areas / perimeters**2, 1),
        "opaque": opaque,
        "at_edge": survey.at_edge,
        "reliable": reliable,
        "counted": reliable & ~survey.at_edge,
    }


def _centres(survey: Survey) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns, weighted by contrast, so that a neighbour's push moves them little."""
    inside = survey.segments.inside
    weights = inside.of(survey.contrast)
    total, along = inside.sum(weights), inside.along_runs(weights)
    steps = (inside.places - np.repeat(inside.starts, inside.lengths)).astype(np.float32)
    columns = inside.over_runs(along * inside.columns) + inside.sum(weights * steps)
    return inside.over_runs(along * inside.rows) / total, columns / total


def _doubtful(survey: Survey, amplitudes: np.ndarray) -> np.ndarray:
    inside, phase = survey.segments.inside, survey.image.phase.ravel()
    doubtful, own = amplitudes < _TOO_DARK, phase.take(inside.places)
    for step in (1, inside.shape[1]):
        doubtful |= abs(phase[step:].take(inside.places, mode="clip") - own) > _TOO_STEEP_RAD
    return np.asarray(doubtful)


def _ellipses(segments: Segments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The axes of those with the same moments, and the long one's angle, anticlockwise from x."""
    inside = segments.inside

    def mean(values: np.ndarray) -> np.ndarray:
        return np.asarray(inside.over_runs(values * inside.lengths) / inside.areas)

    x, y = inside.columns + (inside.lengths - 1) / 2, inside.rows
    x, y = (each - mean(each)[inside.owners] for each in (x, y))
    xx, yy, xy = mean(x * x + inside.lengths**2 / 12), mean(y * y + 1 / 12), mean(x * y)
    middle, apart = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    angles = np.degrees(np.arctan2(-2 * xy, xx - yy) / 2)
    return 4 * np.sqrt(middle + apart), 4 * np.sqrt(middle - apart), angles
