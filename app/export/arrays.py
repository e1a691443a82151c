"""MATLAB and NumPy files. Values keep their type."""

import json
import math
import re
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from unlensed.app.common.series import Series
from unlensed.drivers.image_files.exports import AXIS_VARIABLES, REFERENCES
from unlensed.reconstruction.result import Monitor

_MOST_BYTES = 2_000_000_000  # MATLAB's version 5 format ends at 2 GiB, and all is held in memory


def write_npz(path: Path, series: Series, monitor: Monitor) -> None:
    with path.open("wb") as file:
        np.savez(file, **_variables(series, monitor, "C"))


def write_mat(path: Path, series: Series, monitor: Monitor) -> None:
    from scipy.io import savemat

    savemat(path, _variables(series, monitor, "F"), appendmat=False)


def axis_variables(series: Series) -> dict[str, Any]:
    """The values of `AXIS_VARIABLES`. What is unknown is empty."""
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
    return variables | axis_variables(series) | {"record": json.dumps(series.record)}


def _variable_name(channel: str) -> str:
    """`90° red` becomes `phase_90_red`."""
    name = re.sub(r"\W", "_", channel.replace("°", ""), flags=re.ASCII)
    if name[0].isdigit() and "°" in channel:
        return f"phase_{name}"
    taken = *AXIS_VARIABLES, *REFERENCES, "field", "record"
    return name if name[0].isalpha() and name not in taken else f"channel_{name}"
