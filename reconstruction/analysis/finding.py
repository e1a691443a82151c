"""Finding and measuring the cells and particles of a reconstructed sample."""

import cv2
import numpy as np

from unlensed.reconstruction.analysis.gathering import gathered
from unlensed.reconstruction.analysis.objects import Columns, Objects, rows_of
from unlensed.reconstruction.analysis.properties import properties
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.settings import MeasureSettings
from unlensed.reconstruction.result import Monitor, pauses, unwatched

_DEPTH_SHARE = 0.5  # of the distance, each way; a twin image lies at twice the distance
_LEAST_SIDE_PX = 16


def find_objects(
    image: SampleImage,
    settings: MeasureSettings | None = None,
    device: str = "auto",
    monitor: Monitor = unwatched,
) -> Objects:
    """Clear or dark, apart or touching, each at its own depth. Only refocusing uses `device`."""
    settings, pitch_um = settings or MeasureSettings(), image.optics.pitch_um
    region = _checked_region(image, settings)
    span_um = _span_um(image, settings)
    survey, refocused_um = gathered(image, span_um, device, pauses(monitor, 100))
    table = properties(survey, refocused_um, settings.refraction_increment)
    sized = _within(table["diameter_um"], settings.min_diameter_um, settings.max_diameter_um)
    kept = sized = sized & _within(table["z_um"], settings.min_depth_um, settings.max_depth_um)
    labels, inside = survey.segments.labels, survey.segments.inside
    covered = inside.areas[sized].sum()
    if region is not None:
        kept = sized & region[_pixels_of(table, image)]
        covered = inside.sum(inside.of(region))[sized].sum()
    if not kept.all():
        labels = inside.painted(inside.spread((kept.cumsum() * kept).astype(np.int32)))
    table = {"id": np.arange(1, kept.sum() + 1), **rows_of(table, kept)}
    whole = ~table["at_edge"]
    margin = round(np.mean(table["diameter_um"][whole]) / pitch_um / 2 + 0.5) if whole.any() else 0
    delay = cv2.mean(survey.image.phase, None if region is None else region.view(np.uint8))[0]
    field_um2 = _area_px(image, region, 0) * pitch_um**2
    return Objects(
        table=table,
        labels=labels,
        outlines=[survey.segments.outlines[index] for index in np.flatnonzero(kept)],
        picture=survey.contrast,
        covered_um2=float(covered) * pitch_um**2,
        field_um2=field_um2,
        counting_um2=_area_px(image, region, margin) * pitch_um**2,
        integral_um3=delay * field_um2 * image.optics.wavelength_um / (2 * np.pi),
        focus_um=float(np.median(table["z_um"][whole])) if whole.any() else image.z_um,
    )


def _checked_region(image: SampleImage, settings: MeasureSettings) -> np.ndarray | None:
    (height, width), pitch_um = image.shape, image.optics.pitch_um
    if min(height, width) < _LEAST_SIDE_PX:
        raise ValueError(f"a picture of {width} × {height} pixels is too small to find objects in")
    if not np.isfinite(image.amplitude.sum() + image.phase.sum()):
        raise ValueError("the picture holds values that are not numbers")
    if not settings.region:
        return None
    if not (mask := settings.region.mask(image.shape, pitch_um, image.origin_um)).any():
        raise ValueError(
            f"the region {settings.region} holds no pixel of the picture, which is "
            f"{width * pitch_um:.0f} × {height * pitch_um:.0f} µm"
        )
    return mask


def _span_um(image: SampleImage, settings: MeasureSettings) -> tuple[float, float]:
    """The offsets between which objects are looked for. Limits on the depth widen them."""
    plain_um = image.z_um / image.magnification
    near_um, far_um = -_DEPTH_SHARE * plain_um, _DEPTH_SHARE * plain_um
    if image.magnification > 1:  # an object can be no further than the source
        near_um = max(near_um, -_DEPTH_SHARE * image.z_um / (image.magnification - 1))
    elif limits := [x - image.z_um for x in (settings.min_depth_um, settings.max_depth_um) if x]:
        near_um, far_um = min(near_um, *limits), min(max(far_um, *limits), 4 * plain_um)
    return near_um, far_um


def _within(values: np.ndarray, least: float | None, most: float | None) -> np.ndarray:
    return np.asarray((values >= (least or -np.inf)) & (values <= (most or np.inf)))


def _pixels_of(table: Columns, image: SampleImage) -> tuple[np.ndarray, np.ndarray]:
    columns, rows = (
        np.rint((table[name] - at) / image.optics.pitch_um).astype(int)
        for name, at in zip(("x_um", "y_um"), image.origin_um, strict=True)
    )
    return rows, columns


def _area_px(image: SampleImage, region: np.ndarray | None, margin: int) -> int:
    """Of the region, less a margin along the picture's edges."""
    height, width = (max(side - 2 * margin, 1) for side in image.shape)
    if region is None:
        return height * width
    return int(np.count_nonzero(region[margin : margin + height, margin : margin + width])) or 1
