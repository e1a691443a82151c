"""Standalone OME-TIFF files."""

import io
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from unlensed.app.common.series import Series
from unlensed.drivers.image_files.exports import REFERENCES_TAG
from unlensed.reconstruction.result import Monitor, unwatched

_MOST_CLASSIC_BYTES = 3_500_000_000


def write_image(path: Path, pixels: np.ndarray, pitch_um: float | None) -> None:
    """A standalone OME-TIFF of (y, x) or (y, x, RGB), with its pixel size."""
    metadata = {"axes": "YXS"[: pixels.ndim], **_pixel_size(pitch_um)}
    photometric = "rgb" if pixels.ndim == 3 else "minisblack"
    tifffile.imwrite(path, pixels, photometric=photometric, metadata=metadata, ome=True)


def write_series(path: Path, series: Series, monitor: Monitor = unwatched) -> None:
    """Written plane by plane, with its scale, z, times and channel names."""
    times, depths, channels, *_ = series.shape
    plane: dict[str, list[Any]] = {}
    if series.z_um:
        z_um = np.repeat(series.z_by_time_um or [series.z_um] * times, channels).tolist()
        plane |= {"PositionZ": z_um, "PositionZUnit": ["µm"] * len(z_um)}
    if times > 1:
        plane["DeltaT"] = np.repeat(series.times_s, depths * channels).tolist()
    metadata = {
        "axes": "TZCYX",
        **_pixel_size(series.grid.file_pitch_um),
        "Channel": {"Name": series.names},
        **({"PhysicalSizeZ": series.z_step_um} if series.z_step_um else {}),
        **({"Plane": plane} if plane else {}),
        **({"Description": json.dumps(series.record)} if series.record else {}),
    }
    planes = (image for frame in series.frames(monitor) for image in frame)
    big = math.prod(series.shape) * series.dtype.itemsize > _MOST_CLASSIC_BYTES
    with tifffile.TiffWriter(path, bigtiff=big, ome=True) as tiff:
        tiff.write(
            planes,
            shape=series.shape,
            dtype=series.dtype,
            photometric="minisblack",
            metadata=metadata,
            extratags=_reference_tags(series),
        )


def _reference_tags(series: Series) -> list[tuple[int, int, int, bytes, bool]]:
    """In a tag rather than as pages, which other programs would take for frames."""
    if not series.references:
        return []
    arrays: dict[str, Any] = {kind: read() for kind, read in series.references.items()}
    np.savez(archive := io.BytesIO(), **arrays)
    return [(REFERENCES_TAG, tifffile.DATATYPE.UNDEFINED, archive.tell(), archive.getvalue(), True)]


def _pixel_size(pitch_um: float | None) -> dict[str, float]:
    return {"PhysicalSizeX": pitch_um, "PhysicalSizeY": pitch_um} if pitch_um else {}
