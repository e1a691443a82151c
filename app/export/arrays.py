"""OME-Zarr, MATLAB and NumPy files. Values keep their type."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from unlensed.app.common.channels import Channel
from unlensed.app.common.pictures import display_levels
from unlensed.app.common.series import Series
from unlensed.drivers.image_files.exports import AXIS_VARIABLES, REFERENCES
from unlensed.reconstruction.result import Monitor

_CHUNK_PX = 1024
_TINTS = {"red": "FF0000", "green": "00FF00", "blue": "0000FF"}
_MOST_BYTES = 2_000_000_000  # MATLAB's version 5 format ends at 2 GiB, and all is held in memory


def write_zarr(path: Path, series: Series, monitor: Monitor) -> None:
    """OME-Zarr 0.4, which every release of napari's reader opens, with a pyramid of halvings."""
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
        "unlensed": {**_axes(series), "channels": series.names, "record": series.record},
    }
    group.attrs.update(attributes)


def write_npz(path: Path, series: Series, monitor: Monitor) -> None:
    with path.open("wb") as file:
        np.savez(file, **_variables(series, monitor, "C"))


def write_mat(path: Path, series: Series, monitor: Monitor) -> None:
    from scipy.io import savemat

    savemat(path, _variables(series, monitor, "F"), appendmat=False)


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


def _axes(series: Series) -> dict[str, Any]:
    """What is unknown is empty."""
    return {
        "pitch_um": series.grid.file_pitch_um or [],
        "z_um": list(series.z_um),
        "z_by_time_um": [list(each) for each in series.z_by_time_um],
        "time_s": list(series.times_s),
    }


def _variables(series: Series, monitor: Monitor, order: Literal["C", "F"]) -> dict[str, Any]:
    """Each is (time, z, y, x), less the axes of length one, in the format's own memory order."""
    endings = [  # of the channels' names, one for each complex field
        name.removeprefix("amplitude")
        for name in series.names
        if name.startswith("amplitude") and name.replace("amplitude", "phase", 1) in series.names
    ]
    times, depths, channels, *size_px = series.shape
    pixel_bytes = channels * series.dtype.itemsize + len(endings) * np.dtype(np.complex64).itemsize
    if (size := times * depths * math.prod(size_px) * pixel_bytes) > _MOST_BYTES:
        raise ValueError(
            f"this format holds 2 GB, and the images are {size / 1e9:.2f} GB; use .ome.tif or "
            ".ome.zarr"
        )
    arrays = [np.empty((times, depths, *size_px), series.dtype, order) for _ in series.channels]
    for index, frame in enumerate(series.frames(monitor)):
        for array, image in zip(arrays, frame, strict=True):
            # OpenCV transposes several times faster than NumPy.
            array[divmod(index, depths)] = image if order == "C" else cv2.transpose(image).T
    lone = tuple(axis for axis, count in enumerate((times, depths)) if count == 1)
    variables: dict[str, Any] = {
        _variable_name(channel): array.squeeze(lone)
        for channel, array in zip(series.names, arrays, strict=True)
    }
    wavelengths_um = []
    for ending in endings:
        amplitude, phase = (variables[_variable_name(x + ending)] for x in ("amplitude", "phase"))
        field = np.empty_like(amplitude, np.complex64)
        for part, wave in ((field.real, np.cos), (field.imag, np.sin)):
            np.multiply(amplitude, wave(phase), out=part)
        variables[f"field{ending}".replace(" ", "_")] = field
        wavelengths_um.append(series.channels[series.names.index(f"phase{ending}")].wavelength_um)
    if endings:
        variables["wavelength_um"] = np.squeeze([each for each in wavelengths_um if each])
    if series.grid.sensor_pitch_um:
        variables["object_pitch_um"] = series.grid.pitch_um
    variables |= {kind: read() for kind, read in series.references.items()}
    return variables | _axes(series) | {"record": json.dumps(series.record)}


def _variable_name(channel: str) -> str:
    """`90° red` becomes `phase_90_red`."""
    name = re.sub(r"\W", "_", channel.replace("°", ""), flags=re.ASCII)
    if name[0].isdigit() and "°" in channel:
        return f"phase_{name}"
    taken = *AXIS_VARIABLES, *REFERENCES, "field", "record"
    return name if name[0].isalpha() and name not in taken else f"channel_{name}"
