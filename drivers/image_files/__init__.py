"""Image files as frames: for the watched folder, and for anything a user opens."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from unlensed.drivers.image_files.axes import Intent
from unlensed.drivers.image_files.file_lists import files_of
from unlensed.drivers.image_files.names import expanded
from unlensed.drivers.image_files.opening import (
    STILL_SUFFIXES,
    SUFFIXES,
    in_working_type,
    open_file,
)
from unlensed.drivers.image_files.planes import (
    CHANNEL,
    MAX_PIXELS,
    NeedsOption,
    UnreadableImage,
    check_total,
)
from unlensed.drivers.image_files.reading import AS_STATED, Decoding, Reading
from unlensed.drivers.image_files.series import FileSeries
from unlensed.drivers.image_files.stored_image import StoredImage

__all__ = [
    "AS_STATED",
    "MAX_PIXELS",
    "STILL_SUFFIXES",
    "SUFFIXES",
    "FileSeries",
    "Intent",
    "NeedsOption",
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


def list_all_images(paths: Iterable[Path], reading: Reading = AS_STATED) -> list[StoredImage]:
    """Every frame of these files, folders and wildcards, such as the darks that go with frames.

    Those frames' variable and channel are taken only where a file leaves that choice.
    """
    plain = Reading(**reading.model_dump(include=set(Decoding.model_fields)))
    images: list[StoredImage] = []
    for path in files_of(expanded(paths))[0]:
        series = _series_of(path, plain, reading.variable)
        if reading.channel and (series.is_colour or len(series.channel_names) > 1):
            series = FileSeries(
                [path], series.reading.model_copy(update={"channel": reading.channel})
            )
        elif series.question and series.depth == 1:  # planes that are only called channels
            series = FileSeries([path], series.reading, Intent(stack=True))
        images += (x for time in range(series.time_points) for x in series.stack(time))
        check_total(len(images))
    return images


def _series_of(path: Path, reading: Reading, variable: str | None) -> FileSeries:
    try:
        series = FileSeries([path], reading)
    except UnreadableImage:
        if not variable:
            raise
        series = FileSeries([path], reading.model_copy(update={"variable": variable}))
    return series
