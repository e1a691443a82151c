"""An FZA result: a picture of the object."""

from collections.abc import Sequence

import numpy as np

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.pictures import colours_last
from unlensed.app.common.result import Result
from unlensed.app.modalities.recipe import Extras
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.tones import calm_in_the_dark, values_of
from unlensed.reconstruction.result import Image, Monitor

_WHITE_QUANTILE = 0.9995


def image_channel(planes: int) -> Channel:
    names = COLOURS if planes == len(COLOURS) else ("intensity",)
    return Channel(name="image", planes=names, from_zero=True, linear_light=True)


def centred_grid(shape: Sequence[int], sensor_pitch_um: float | None, plate: Plate | None) -> Grid:
    """The grid of a picture whose middle is on the axis. Without a plate, it is the sensor's."""
    magnified = plate.object_pitch_um(sensor_pitch_um) if plate and sensor_pitch_um else None
    pitch_um = magnified or sensor_pitch_um
    top, left = (-n / 2 * (pitch_um or 1.0) for n in shape)
    return Grid(
        pitch_um=pitch_um,
        sensor_pitch_um=sensor_pitch_um if magnified else None,
        origin_um=(left, top),
    )


def grid_of(shadows: Shadows, shape: Sequence[int]) -> Grid:
    return centred_grid(shape, shadows.pitch_um and shadows.binned_pitch_um, shadows.plate)


def as_shown(shadows: Shadows, pixels: np.ndarray) -> np.ndarray:
    """The object's square of a linear picture, as the values from 0 to 1 of the file on display.

    That is through the display's tone curve if it was measured, and else plain sRGB. Nearly the
    brightest value is white.
    """
    lit, curve = pixels[:, *shadows.lit], shadows.corrections.tone_curve
    light = lit / max(float(np.quantile(lit, _WHITE_QUANTILE)), float(lit.max()) / 2, 1e-30)
    return values_of(calm_in_the_dark(light) if curve else light, curve)


def picture_result(shadows: Shadows, solved: Image, extras: Extras, monitor: Monitor) -> Result:
    pixels = solved.pixels
    channels = {image_channel(len(pixels)): pixels}
    grid = grid_of(shadows, pixels.shape[1:])
    if shadows.support != shadows.shape:
        grid = grid.model_copy(update={"object_px": shadows.support})
    preview = colours_last((255 * as_shown(shadows, pixels)).round().astype(np.uint8))
    return Result(channels, grid, solved.report, solved.advice, solved.reliable, preview=preview)
