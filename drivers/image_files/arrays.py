"""Bare arrays as planes: which two axes are the picture, and which array of a file is meant."""

import fnmatch
import itertools
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files.exports import AXIS_VARIABLES, REFERENCES, channel_name, placed
from unlensed.drivers.image_files.names import in_value_order
from unlensed.drivers.image_files.planes import (
    CHANNEL,
    HEIGHT,
    POSITION,
    TIME,
    UNKNOWN,
    Index,
    NeedsOption,
    Planes,
    listed,
)
from unlensed.drivers.image_files.reading import Reading

Key = tuple[int | slice, ...]
_LEAST_SIDE_PX = 16
_MOST_LOADED_VALUES = 2_000_000_000
_LISTED_NAMES = 8
_NO_IMAGES = "record", "wavelength_um"
_LABELS = {
    **dict.fromkeys(("t", "time"), TIME),
    **dict.fromkeys(("p", "position"), POSITION),
    **dict.fromkeys(("c", "channel"), CHANNEL),
    "z": HEIGHT,
    "y": "y",
    "x": "x",
}


@dataclass(frozen=True)
class Array:
    """An array in a file, not yet read."""

    shape: tuple[int, ...]
    take: Callable[[Key], Any]
    labels: str = ""
    """A letter for each axis, if the file names them: those of `Planes`, y, x, or s for colour."""
    pitch_um: float | None = None
    z_step_um: float | None = None

    def whole(self) -> np.ndarray:
        return np.asarray(self.take((slice(None),) * len(self.shape)))

    @property
    def is_image(self) -> bool:
        return sum(side >= _LEAST_SIDE_PX for side in self.shape) >= 2


def label_of(axis_name: str) -> str:
    return _LABELS.get(axis_name.lower(), UNKNOWN)


def check_loadable(shape: tuple[int, ...]) -> None:
    """For formats whose arrays can only be read whole."""
    if math.prod(shape) > _MOST_LOADED_VALUES:
        raise ValueError(
            f"it must be read whole, and has over {_MOST_LOADED_VALUES:,} values, which is the "
            "limit; save it as HDF5, TIFF or .npy"
        )


def planes_of(array: Array, reading: Reading, *, picture_first: bool = False) -> Planes:
    """`picture_first` is MATLAB's custom, (y, x, frame), rather than NumPy's (frame, y, x)."""
    labels, notes = _told_labels(array.shape, reading.axes) or array.labels, []
    if "y" not in labels or "x" not in labels:
        labels = _guessed_labels(array.shape, picture_first)
        if labels.replace("s", "")[-2:] != "yx" and sum(side > 1 for side in array.shape) > 2:
            notes.append(
                f"The array of shape {array.shape} was taken as frames of "
                f"{array.shape[labels.index('x')]} × {array.shape[labels.index('y')]}; "
                "--axes can say otherwise."
            )
    inner = [label for label in labels if label in "yxs"]
    order = [inner.index(label) for label in "yxs" if label in inner]
    outer = [axis for axis, label in enumerate(labels) if label not in "yxs"]
    if labels.startswith("yx"):  # so that the axis next to the picture is the fastest here too
        outer.reverse()

    def read(index: Index) -> np.ndarray:
        at = dict(zip(outer, index, strict=True))
        key = tuple(at.get(axis, slice(None)) for axis in range(len(labels)))
        return np.asarray(array.take(key)).transpose(order)

    sides = dict(zip(labels, array.shape, strict=True))
    planes = Planes(
        (sides["y"], sides["x"]),
        read,
        "".join(labels[axis] for axis in outer),
        tuple(array.shape[axis] for axis in outer),
        samples=sides.get("s", 1),
        surely_colour=False,
        pitch_um=array.pitch_um,
        notes=tuple(notes),
    )
    return replace(planes, z_um=planes.stepping(HEIGHT, array.z_step_um))


def planes_among(
    arrays: Mapping[str, Array], reading: Reading, *, picture_first: bool = False
) -> Planes:
    """Those of the variable that the user names, or of the only one that can be an image."""

    if {"record", *AXIS_VARIABLES} <= arrays.keys():
        stated = {name: arrays[name].whole() for name in AXIS_VARIABLES}
        return _exported(arrays, stated, json.loads(arrays["record"].whole().item()), reading)
    chosen = [arrays[name] for name in _chosen(arrays, reading.variable)]
    planes = _joined([planes_of(each, reading, picture_first=picture_first) for each in chosen])
    if "pitch_um" in arrays and math.prod(arrays["pitch_um"].shape) == 1:
        planes = replace(planes, pitch_um=float(arrays["pitch_um"].whole().item()))
    return planes


def _chosen(arrays: Mapping[str, Array], variable: str | None) -> list[str]:
    """A wildcard, a group or a cell array gives several, as the frames of one series."""
    images = [name for name, array in arrays.items() if array.is_image]
    some = listed(images, _LISTED_NAMES)
    if not variable:
        if not images:
            raise ValueError("it holds no array of an image's size")
        if len(images) > 1:
            raise NeedsOption(f"it holds {len(images)} images ({some}); choose with --variable")
        return images
    for wanted in (variable.strip("/"), variable.replace(".", "/")):
        if wanted in arrays:
            return [wanted]
        for pattern in (wanted, f"{wanted}/*", f"*/{wanted}"):
            if names := {Path(x): x for x in images if fnmatch.fnmatchcase(x, pattern)}:
                if len(names) > 1 and pattern == f"*/{wanted}":
                    break
                return [names[each] for each in in_value_order(names)]
    raise ValueError(f"it has no variable {variable}; its images are {some or 'none'}")


def _joined(parts: list[Planes], letter: str = UNKNOWN) -> Planes:
    first = parts[0]
    if len(parts) == 1:
        return first
    if any((each.shape, each.sizes) != (first.shape, first.sizes) for each in parts):
        raise ValueError("those variables differ in size")
    return replace(
        first,
        read=lambda index: parts[index[0]].read(index[1:]),
        axes=letter + first.axes,
        sizes=(len(parts), *first.sizes),
    )


def _exported(
    arrays: Mapping[str, Array], stated: dict[str, Any], record: dict[str, Any], reading: Reading
) -> Planes:
    """Unlensed's own: a variable for each channel, as (time, z, y, x) less the axes of one."""
    names = [
        name
        for name, array in arrays.items()
        if len(array.shape) >= 2 and name not in (*AXIS_VARIABLES, *REFERENCES, *_NO_IMAGES)
        if math.prod(array.shape) > 1 and name.partition("_")[0] != "field"
    ]
    if reading.variable:
        names = _chosen(arrays, reading.variable)
    labels = TIME * (stated["time_s"].size > 1)
    labels += HEIGHT * (len(arrays[names[0]].shape) - len(labels) - 2) + "yx"
    parts = [planes_of(replace(arrays[name], labels=labels), Reading()) for name in names]
    planes = replace(_joined(parts, CHANNEL), channel_names=tuple(map(channel_name, names)))
    references = {kind: arrays[kind].whole for kind in REFERENCES if kind in arrays}
    return placed(replace(planes, references=references), stated, record)


def _told_labels(shape: tuple[int, ...], axes: str | None) -> str:
    """From --axes, if that places the picture. The other axes are named later."""
    if not axes or "y" not in axes:
        return ""
    long = [axis for axis, side in enumerate(shape) if side > 1]
    if len(axes) == len(long) - 1 and shape[long[-1]] in (3, 4):
        axes += "s"
    if len(axes) != len(long):
        raise ValueError(f"--axes {axes} does not fit an array of shape {shape}")
    letters = dict(zip(long, axes, strict=True))
    return "".join(letters.get(axis, UNKNOWN) for axis in range(len(shape)))


def _guessed_labels(shape: tuple[int, ...], picture_first: bool) -> str:
    long = [axis for axis, side in enumerate(shape) if side > 1]
    if len(long) < 2:
        raise ValueError(f"its shape is {shape}, not that of an image")
    pairs = list(itertools.pairwise(long))
    usual = pairs[0] if picture_first else pairs[-1]

    def oddness(pair: tuple[int, int]) -> float:
        """How unlike a picture it is. The format's custom wins, unless it gives a narrow strip."""
        short, wide = sorted(shape[axis] for axis in pair)
        if pair == usual:
            return wide / short / 2 if short >= _LEAST_SIDE_PX else math.inf
        if short <= min(shape[axis] for axis in usual):
            return math.inf
        return 0.0 if short == wide else wide / short

    y, x = min([usual, *pairs], key=oddness)
    letters = {y: "y", x: "x"}
    after = [axis for axis in long if axis > x]
    if after and (shape[after[0]] == 3 or (shape[after[0]] == 4 and not picture_first)):
        letters[after[0]] = "s"
    return "".join(letters.get(axis, UNKNOWN) for axis in range(len(shape)))
