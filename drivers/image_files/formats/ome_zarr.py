"""OME-Zarr of any version, with its positions and wells, and bare Zarr arrays."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files.arrays import Array, label_of, planes_among, planes_of
from unlensed.drivers.image_files.exports import REFERENCES, placed
from unlensed.drivers.image_files.names import in_value_order
from unlensed.drivers.image_files.planes import CHANNEL, HEIGHT, TIME, Planes
from unlensed.drivers.image_files.reading import Reading
from unlensed.drivers.image_files.units import micrometres, seconds

ZARR_FILES = "zarr.json", ".zattrs", ".zgroup", ".zarray"
_TYPES = {"time": TIME, "channel": CHANNEL}


def open_zarr(path: Path, reading: Reading) -> list[Planes]:
    import zarr

    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        return [planes_of(Array(root.shape, root.__getitem__), reading)]
    if images := [_image(group) for group in _image_groups(root)]:
        return images
    arrays = {
        name: Array(node.shape, node.__getitem__)
        for name, node in root.members(max_depth=None)
        if isinstance(node, zarr.Array)
    }
    return [planes_among(arrays, reading)]


def _attributes(group: Any) -> dict[str, Any]:
    """Version 0.5 keeps them under a key of their own."""
    return {**group.attrs, **group.attrs.get("ome", {})}


def _image_groups(group: Any) -> Iterator[Any]:
    if "multiscales" in _attributes(group):
        yield group
        return
    children = {Path(name): child for name, child in group.groups()}
    for name in in_value_order(children):
        yield from _image_groups(children[name])


def _image(group: Any) -> Planes:
    attributes = _attributes(group)
    scales = attributes["multiscales"][0]
    finest = scales["datasets"][0]
    array = group[finest["path"]]
    axes = [x if isinstance(x, dict) else {"name": x} for x in scales.get("axes", "tczyx")]
    labels = "".join(_TYPES.get(axis.get("type", "")) or label_of(axis["name"]) for axis in axes)
    planes = planes_of(Array(array.shape, array.__getitem__, labels), Reading())
    if own := attributes.get("unlensed"):
        references = {x: partial(np.asarray, group[x]) for x in REFERENCES if x in group}
        planes = replace(planes, channel_names=tuple(own["channels"]), references=references)
        return placed(planes, own, own["record"])
    scale = np.ones(len(axes))
    for owner in finest, scales:
        for transform in owner.get("coordinateTransformations", ()):
            scale *= transform.get("scale", 1)
    steps = {x: (step, axis.get("unit")) for x, step, axis in zip(labels, scale, axes, strict=True)}
    channels = attributes.get("omero", {}).get("channels", ())
    return replace(
        planes.with_pitch(*(micrometres(*steps.get(x, (None, None))) for x in "xy")),
        z_um=planes.stepping(HEIGHT, micrometres(*steps.get(HEIGHT, (None, None)))),
        time_s=planes.stepping(TIME, seconds(*steps.get(TIME, (None, None)))),
        channel_names=tuple(str(each["label"]) for each in channels if each.get("label")),
    )
