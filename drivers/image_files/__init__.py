"""Image files as frames: for the watched folder, and for anything a user opens."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from unlensed.drivers.image_files import planes as limits
from unlensed.drivers.image_files.opening import (
    STILL_SUFFIXES,
    SUFFIXES,
    in_working_type,
    open_file,
)
from unlensed.drivers.image_files.planes import CHANNEL, MAX_PIXELS, UnreadableImage
from unlensed.drivers.image_files.reading import AS_STATED, Reading
from unlensed.drivers.image_files.series import FileSeries, Intent
from unlensed.drivers.image_files.stored_image import StoredImage

__all__ = [
    "MAX_PIXELS",
    "STILL_SUFFIXES",
    "SUFFIXES",
    "FileSeries",
    "Intent",
    "Reading",
    "StoredImage",
    "UnreadableImage",
    "in_working_type",
    "list_all_images",
    "list_images",
]


def list_images(path: Path, reading: Reading = AS_STATED) -> list[StoredImage]:
    """Every frame of one file, in stored order, whatever its axes. Of channels, the first."""
    planes = open_file(path, reading, alone=True)[0]
    if CHANNEL in planes.axes:
        planes = planes.at(planes.axes.index(CHANNEL), 0)
    return [
        StoredImage(
            f"{path} (frame {number})" if planes.count > 1 else str(path),
            planes.shape,
            partial(planes.read, index),
            planes.pitch_um,
            planes.bayer,
            planes.black_level,
        )
        for number, index in enumerate(np.ndindex(planes.sizes), 1)
    ]


def list_all_images(paths: Iterable[Path]) -> list[StoredImage]:
    images: list[StoredImage] = []
    for path in paths:
        images += list_images(path)
        if len(images) > limits.MAX_FRAMES:
            raise UnreadableImage(
                f"the files hold over {limits.MAX_FRAMES:,} frames, which is the limit"
            )
    return images
