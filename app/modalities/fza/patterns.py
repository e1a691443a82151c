"""The pictures that a display shows for a calibration."""

from pathlib import Path

import cv2
import numpy as np

from unlensed.app.common.pictures import png
from unlensed.app.storage.files import new_folder
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.fza.dots import DOTS

_SIDE_PX, _POINT_PX, _DOT_PX, _GREY_STEPS = 1000, 8, 20, 8
GREYS = (*(f"grey-{step}" for step in range(1, _GREY_STEPS)), "white")
"""Even steps, from the first above black."""
TONES = "black", *GREYS, *COLOURS
"""These share one exposure."""
NAMES = "point", "point-black", "dots", "dots-black", *TONES


def pattern(name: str) -> np.ndarray:
    """RGB bytes that fill the object's square."""
    pixels = np.zeros((_SIDE_PX, _SIDE_PX, 3), np.uint8)
    if name in GREYS:
        pixels[:] = round(255 * (GREYS.index(name) + 1) / _GREY_STEPS)
    elif name in COLOURS:
        pixels[..., COLOURS.index(name)] = 255
    elif name in ("point", "dots"):
        places, size = (DOTS, _DOT_PX) if name == "dots" else (np.zeros(1, complex), _POINT_PX)
        for corner in ((places + 0.5 + 0.5j) * _SIDE_PX - size * (0.5 + 0.5j)).round().tolist():
            box = int(corner.real), int(corner.imag), size, size
            cv2.rectangle(pixels, box, (255, 255, 255), cv2.FILLED)
    return pixels


def write_patterns(folder: str | Path) -> None:
    """Each as a PNG file, into a new folder."""
    with new_folder(folder) as scratch:
        for name in NAMES:
            (scratch / f"{name}.png").write_bytes(png(pattern(name)))
