"""The files of an FZA result."""

from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.pictures import colours_last
from unlensed.app.storage.ome import write_series
from unlensed.app.storage.series import Series
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Image

FILE = "image.ome.tif"


def facts(shadows: Shadows) -> dict[str, Any]:
    """For the record."""
    plate = shadows.plate
    return {
        "plate": plate and plate.model_dump(mode="json"),
        "pitch_um": shadows.pitch_um,
        "bin": shadows.bin,
        "black_level": shadows.black_level,
        "centres_px": shadows.centres_px,
        "object_pitch_um": plate and plate.object_pitch_um(shadows.binned_pitch_um),
    }


def write(folder: Path, shadows: Shadows, result: Image) -> list[np.ndarray]:
    """Returns the images to preview."""
    pixels = result.pixels
    names = COLOURS if len(pixels) == len(COLOURS) else ("intensity",)
    series = Series(lambda: iter([pixels]), names, pixels.shape[1:], shadows.binned_pitch_um)
    write_series(folder / FILE, series)
    return [colours_last(pixels).clip(0)]
