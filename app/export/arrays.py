"""OME-Zarr, MATLAB and NumPy files. Values keep their type."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from unlensed.app.common.series import Series
from unlensed.drivers.image_files.exports import AXIS_VARIABLES, REFERENCES
from unlensed.reconstruction.result import Monitor

_CHUNK_PX = 1024
_MOST_BYTES = 2_000_000_000  # MATLAB's version 5 format ends at 2 GiB, and all is held in memory


def write_zarr(path: Path, series: Series, monitor: Monitor) -> None:
    """OME-Zarr 0.4, which every release of napari's reader opens."""
    import zarr

    times, depths, channels, height, width = series.shape
    group = zarr.create_group(path, zarr_format=2)
    array = group.create_array(
        "0",
        shape=(times, channels, depths, height, width),
        dtype=series.dtype,
        chunks=(1, 1, 1, _even_chunk(height), _even_chunk(width)),
        chunk_key_encoding={"name": "v2", "separator": "/"},
        compressors=None if series.dtype.kind == "f" else "auto",  # floats barely shrink
    )
    for index, frame in enumerate(series.frames(monitor)):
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
    placing = [
        {"type": "scale", "scale": [step or 1.0 for *_, step in steps.values()]},
        {"type": "translation", "translation": [0.0, 0.0, first_z_um, 0.0, 0.0]},
    ]
    attributes: dict[str, Any] = {
        "multiscales": [
            {
                "version": "0.4",
                "axes": axes,
                "datasets": [{"path": "0", "coordinateTransformations": placing}],
            }
        ],
        "unlensed": {**_axes(series), "channels": series.names, "record": series.record},
    }
    group.attrs.update(attributes)


def write_npz(path: Path, series: Series, monitor: Monitor) -> None:
    with path.open("wb") as file:
        np.savez(file, **_variables(series, monitor, "C"))


def write_mat(path: Path, series: Series, monitor: Monitor) -> None:
    from scipy.io import savemat

    savemat(path, _variables(series, monitor, "F"), appendmat=False)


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
    has_field = series.names[:2] == ["amplitude", "phase"]
    times, depths, channels, *size_px = series.shape
    pixel_bytes = channels * series.dtype.itemsize + has_field * np.dtype(np.complex64).itemsize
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
    if has_field:
        amplitude, phase = variables["amplitude"], variables["phase"]
        variables["field"] = field = np.empty_like(amplitude, np.complex64)
        for part, wave in ((field.real, np.cos), (field.imag, np.sin)):
            np.multiply(amplitude, wave(phase), out=part)
        variables["wavelength_um"] = series.channels[1].wavelength_um or []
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
