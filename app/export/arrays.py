"""OME-Zarr, MATLAB and NumPy files. Values keep their type."""

import json
import math
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from unlensed.app.storage.series import Series
from unlensed.reconstruction.result import Monitor

_CHUNK_PX = 1024
_MOST_BYTES = 2**31 - 2**20  # what a variable of MATLAB's version 5 format holds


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
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    axes = [
        {"name": "t", "type": "time", "unit": "second"},
        {"name": "c", "type": "channel"},
        *space,
    ]
    steps = [
        float(np.mean(np.abs(np.diff(each)))) if len(each) > 1 else 1.0
        for each in (series.times_s, series.z_um)
    ]
    placing = [
        {
            "type": "scale",
            "scale": [steps[0] or 1.0, 1.0, steps[1] or 1.0, series.pitch_um, series.pitch_um],
        },
        {"type": "translation", "translation": [0.0, 0.0, min(series.z_um, default=0.0), 0.0, 0.0]},
    ]
    attributes: dict[str, Any] = {
        "multiscales": [
            {
                "version": "0.4",
                "axes": axes,
                "datasets": [{"path": "0", "coordinateTransformations": placing}],
            }
        ],
        "unlensed": {**_axes(series), "channels": list(series.channels), "record": series.record},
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


def _axes(series: Series) -> dict[str, Any]:
    return {"pitch_um": series.pitch_um, "z_um": list(series.z_um), "time_s": list(series.times_s)}


def _variables(series: Series, monitor: Monitor, order: Literal["C", "F"]) -> dict[str, Any]:
    """Each is (time, z, y, x), less the axes of length one, in the format's own memory order."""
    has_field = list(series.channels[:2]) == ["amplitude", "phase"]
    if (size := math.prod(series.shape) * series.dtype.itemsize) > _MOST_BYTES:
        raise ValueError(
            f"this format holds 2 GB, and the images are {size / 1e9:.1f} GB; use .ome.tif or "
            ".ome.zarr"
        )
    times, depths, _, *size_px = series.shape
    arrays = [np.empty((times, depths, *size_px), series.dtype, order) for _ in series.channels]
    for index, frame in enumerate(series.frames(monitor)):
        for array, image in zip(arrays, frame, strict=True):
            # OpenCV transposes several times faster than NumPy.
            array[divmod(index, depths)] = image if order == "C" else cv2.transpose(image).T
    lone = tuple(axis for axis, count in enumerate((times, depths)) if count == 1)
    variables: dict[str, Any] = {
        _variable_name(channel): array.squeeze(lone)
        for channel, array in zip(series.channels, arrays, strict=True)
    }
    if has_field:
        amplitude, phase = variables["amplitude"], variables["phase"]
        variables["field"] = field = np.empty_like(amplitude, np.complex64)
        for part, wave in ((field.real, np.cos), (field.imag, np.sin)):
            np.multiply(amplitude, wave(phase), out=part)
        variables["wavelength_um"] = series.record["optics"]["wavelength_um"]
    if series.record.get("object_pitch_um"):
        variables["object_pitch_um"] = series.scene_pitch_um
    return variables | _axes(series) | {"record": json.dumps(series.record)}


def _variable_name(channel: str) -> str:
    """`90° red` becomes `phase_90_red`."""
    name = channel.replace("°", "").replace(" ", "_").replace(".", "_")
    return f"phase_{name}" if name[0].isdigit() else name
