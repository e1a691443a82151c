"""What Unlensed's own array exports state of their frames."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from unlensed.drivers.image_files.planes import HEIGHT, TIME, Planes

AXIS_VARIABLES = "pitch_um", "z_um", "z_by_time_um", "time_s"
REFERENCES = "dark", "background"
REFERENCES_TAG = 65_321
"""A private TIFF tag, which holds them as the bytes of an .npz file."""


def is_record(value: object) -> bool:
    return isinstance(value, dict) and "software_version" in value


def channel_name(variable: str) -> str:
    """`phase_90_red` was `90° red`."""
    if match := re.fullmatch(r"phase_(\d+(?:_\d+)?)(?:_([a-z]+))?", variable):
        return f"{match[1].replace('_', '.')}° {match[2] or ''}".strip()
    return variable


def placed(planes: Planes, stated: Mapping[str, Any], record: dict[str, Any]) -> Planes:
    """With the values of `AXIS_VARIABLES`, which are empty where unknown."""

    def along(letters: str, name: str) -> np.ndarray | None:
        values = np.asarray(stated[name], float)
        sizes = zip(planes.axes, planes.sizes, strict=True)
        shape = [size if letter in letters else 1 for letter, size in sizes]
        return values.reshape(shape) if values.size else None

    z_um, pitch_um = along(TIME + HEIGHT, "z_by_time_um"), np.ravel(stated["pitch_um"])
    return replace(
        planes,
        pitch_um=float(pitch_um[0]) if pitch_um.size else None,
        z_um=along(HEIGHT, "z_um") if z_um is None else z_um,
        time_s=along(TIME, "time_s"),
        record=record,
    )
