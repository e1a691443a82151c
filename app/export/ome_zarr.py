"""OME-Zarr, with a pyramid of halvings. Values keep their type."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from unlensed.app.common.channels import Channel
from unlensed.app.common.pictures import display_levels
from unlensed.app.common.series import Series
from unlensed.app.export.arrays import axis_variables
from unlensed.reconstruction.result import Monitor

_CHUNK_PX = 1024
_TINTS = {"red": "FF0000", "green": "00FF00", "blue": "0000FF"}


def write_zarr(path: Path, series: Series, monitor: Monitor) -> None:
    """Version 0.4, which every release of napari's reader opens."""
    import zarr

    times, depths, channels, height, width = series.shape
    group = zarr.create_group(path, zarr_format=2)
    pyramid = [
        group.create_array(
            str(level),
            shape=(times, channels, depths, height >> level, width >> level),
            dtype=series.dtype,
            chunks=(1, 1, 1, _even_chunk(height >> level), _even_chunk(width >> level)),
            chunk_key_encoding={"name": "v2", "separator": "/"},
            compressors=None if series.dtype.kind == "f" else "auto",  # floats barely shrink
        )
        for level in range(_levels(series.size))
    ]
    looks: list[dict[str, Any]] = []
    for index, frame in enumerate(series.frames(monitor)):
        looks = looks or list(map(_channel_look, series.channels, frame))
        for level, array in enumerate(pyramid):
            frame = np.stack(list(map(_halved, series.channels, frame))) if level else frame
            array[index // depths, :, index % depths] = frame
    for kind, read in series.references.items():
        group.create_array(kind, data=np.ascontiguousarray(read()))
    # An axis has one step here, so it gets a unit only where one step is true.
    pitch_um = series.grid.file_pitch_um
    z_step_um = series.z_step_um if depths > 1 else 1.0 if series.z_um else None
    steps = {
        "t": ("time", "second", _time_step_s(series.times_s)),
        "c": ("channel", "", None),
        "z": ("space", "micrometer", z_step_um),
        "y": ("space", "micrometer", pitch_um),
        "x": ("space", "micrometer", pitch_um),
    }
    axes = [
        {"name": name, "type": kind} | ({"unit": unit} if step else {})
        for name, (kind, unit, step) in steps.items()
    ]
    first_z_um = min(series.z_um) if z_step_um else 0.0
    *outer, pitch, _ = (step or 1.0 for *_, step in steps.values())

    def dataset(level: int) -> dict[str, Any]:
        step = pitch * 2**level
        first_centre = (step - pitch) / 2
        placing = [
            {"type": "scale", "scale": [*outer, step, step]},
            {"type": "translation", "translation": [0.0, 0.0, first_z_um, *[first_centre] * 2]},
        ]
        return {"path": str(level), "coordinateTransformations": placing}

    attributes: dict[str, Any] = {
        "multiscales": [
            {
                "version": "0.4",
                "axes": axes,
                "datasets": list(map(dataset, range(len(pyramid)))),
            }
        ],
        "omero": {"version": "0.4", "channels": looks, "rdefs": {"model": "color"}},
        "unlensed": {**axis_variables(series), "channels": series.names, "record": series.record},
    }
    group.attrs.update(attributes)


def _levels(size: tuple[int, int]) -> int:
    """How many sizes the pyramid has, down to one chunk."""
    count = 1
    while max(size) >> (count - 1) > _CHUNK_PX and min(size) >> count:
        count += 1
    return count


def _halved(channel: Channel, image: np.ndarray) -> np.ndarray:
    """Wrapped phase keeps one pixel in four, as a mean across a wrap would make values up."""
    height, width = (n // 2 for n in image.shape)
    even = image[: 2 * height, : 2 * width]
    if channel.wrapped:
        return even[::2, ::2]
    return cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)


def _channel_look(channel: Channel, image: np.ndarray) -> dict[str, Any]:
    """Its name, and how a viewer first shows it."""
    start, end = channel.levels or display_levels(image)
    window = {"start": start, "end": end, "min": float(image.min()), "max": float(image.max())}
    tint = _TINTS.get(channel.name, "FFFFFF")
    return {"label": channel.name, "active": True, "color": tint, "window": window}


def _even_chunk(length: int) -> int:
    """The last chunk is stored whole, so it should be nearly full."""
    return math.ceil(length / math.ceil(length / _CHUNK_PX))


def _time_step_s(times_s: Sequence[float]) -> float | None:
    """If even steps put each time point nearer to its own time than to another's."""
    if len(times_s) < 2:
        return 1.0
    even, step_s = np.linspace(times_s[0], times_s[-1], len(times_s), retstep=True)
    return float(step_s) if np.abs(even - times_s).max() < step_s / 2 else None
