"""Pictures to show on a display."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from unlensed.drivers.image_files import list_images
from unlensed.drivers.image_files.names import in_value_order
from unlensed.drivers.image_files.reading import Reading

PICTURES = ".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg", ".pgm", ".ppm"
AS_SHOWN = Reading(gamma="linear")
"""Leaves a picture's values as a display takes them."""


def pictures_in(paths: Iterable[str | Path]) -> list[Path]:
    """Files as they are given, and those in folders and their subfolders in natural order."""
    found: list[Path] = []
    for path in map(Path, paths):
        within = [each for each in path.rglob("[!.]*") if each.suffix.lower() in PICTURES]
        found += in_value_order(within) if path.is_dir() else [path]
    return found


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Eight bits of each colour. Deeper pictures are scaled by their brightest value."""
    if pixels.dtype != np.uint8:
        pixels = np.nan_to_num(pixels, posinf=0).clip(0)
        pixels = (pixels * (255 / (float(pixels.max()) or 1))).round().astype(np.uint8)
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, 2)


def read_target(path: Path) -> np.ndarray:
    """As the display shows it: (y, x, RGB), in the middle of a black square."""
    pixels = as_rgb(list_images(path, AS_SHOWN)[0].read())
    spare = [max(pixels.shape[:2]) - n for n in pixels.shape[:2]]
    return np.pad(pixels, [*((n // 2, n - n // 2) for n in spare), (0, 0)])
