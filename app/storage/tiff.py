"""Standalone OME-TIFF files."""

import io
import json
import math
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import numpy as np
import tifffile

from unlensed.app.common.series import Series
from unlensed.drivers.image_files.exports import REFERENCES_TAG
from unlensed.reconstruction.result import Monitor, unwatched

_MOST_CLASSIC_BYTES = 3_500_000_000
_XML_ROOM = 1024
_MOST_PADDING_BYTES = 4096
_NO_UUID = str(UUID(int=0))


def write_image(path: Path, pixels: np.ndarray, pitch_um: float | None) -> None:
    """A standalone OME-TIFF of (y, x) or (y, x, RGB), with its pixel size."""
    xml = _image_xml(pixels.shape, pixels.dtype, pitch_um).replace(_NO_UUID, str(uuid4()))
    write_described(path, pixels, xml)


def write_described(path: Path, pixels: np.ndarray, xml: str, ending: bytes = b"") -> None:
    """One page with this description, several times faster than tifffile writes a small one."""
    room = -(-len(text := xml.encode()) // _XML_ROOM) * _XML_ROOM
    header = _header(pixels.shape, pixels.dtype, room).replace(b"#" * room, text.ljust(room))
    pixels = np.ascontiguousarray(pixels)
    with path.open("wb") as file:
        file.write(header)
        file.write(pixels.data)  # `tofile` would hold up other threads while it waits to close
        file.write(ending)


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


class _UpToPixels(io.BytesIO):
    """It leaves out the room for the pixels, as filling that with zeros holds up every thread."""

    def write(self, data: Any) -> int:
        if self.tell() <= self.getbuffer().nbytes + _MOST_PADDING_BYTES:
            return super().write(data)
        self.seek(len(data), io.SEEK_CUR)
        return len(data)


@lru_cache(maxsize=4)
def _header(shape: tuple[int, ...], dtype: np.dtype, room: int) -> bytes:
    """All that comes before the pixels. Kept, as it takes longer than writing a small frame."""
    place = tifffile.imwrite(
        file := _UpToPixels(),
        shape=shape,
        dtype=dtype,
        photometric="rgb" if len(shape) == 3 else "minisblack",
        description="#" * room,
        metadata=None,
        returnoffset=True,
    )
    assert place
    return file.getvalue()[: place[0]].ljust(place[0], b"\0")


@lru_cache(maxsize=4)
def _image_xml(shape: tuple[int, ...], dtype: np.dtype, pitch_um: float | None) -> str:
    xml, stored = tifffile.OmeXml(UUID=_NO_UUID), (1, 1, 1, *shape, 1)[:6]
    xml.addimage(dtype, shape, stored, axes="YXS"[: len(shape)], **_pixel_size(pitch_um))  # type: ignore[arg-type]
    return xml.tostring(declaration=True)


def _reference_tags(series: Series) -> list[tuple[int, int, int, bytes, bool]]:
    """In a tag rather than as pages, which other programs would take for frames."""
    if not series.references:
        return []
    arrays: dict[str, Any] = {kind: read() for kind, read in series.references.items()}
    np.savez(archive := io.BytesIO(), **arrays)
    return [(REFERENCES_TAG, tifffile.DATATYPE.UNDEFINED, archive.tell(), archive.getvalue(), True)]


def _pixel_size(pitch_um: float | None) -> dict[str, float]:
    return {"PhysicalSizeX": pitch_um, "PhysicalSizeY": pitch_um} if pitch_um else {}
