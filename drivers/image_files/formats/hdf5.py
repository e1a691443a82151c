"""HDF5 files, which include MATLAB's version 7.3."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files.arrays import Array, Key, label_of, planes_among
from unlensed.drivers.image_files.planes import (
    Planes,
    empty_frame,
)
from unlensed.drivers.image_files.reading import Reading


def open_hdf5(path: Path, reading: Reading, *, matlab: bool = False) -> list[Planes]:
    """MATLAB stores its axes in reverse order."""
    import h5py

    def take(name: str, key: Key) -> Any:
        with h5py.File(path, "r") as file:
            values = _part(file[name], key[::-1] if matlab else key)
            is_text = matlab and file[name].attrs.get("MATLAB_class") == b"char"
        values = values.T if matlab else values
        return np.array("".join(map(chr, values.ravel()))) if is_text else values

    arrays: dict[str, Array] = {}

    def add(name: str, node: Any) -> None:
        if not isinstance(node, h5py.Dataset) or node.shape is None or name.startswith("#"):
            return
        if matlab and h5py.check_ref_dtype(node.dtype):  # a cell array
            for number, cell in enumerate(node[()].ravel(), 1):
                add(f"{name}/{number}", node.file[cell])
        elif matlab:
            arrays[name] = Array(node.shape[::-1], partial(take, node.name))
        else:
            arrays[name] = _described(Array(node.shape, partial(take, node.name)), node)

    with h5py.File(path, "r") as file:
        file.visititems(add)
    return [planes_among(arrays, reading, picture_first=matlab)]


def _part(dataset: Any, key: Key) -> np.ndarray:
    shape = tuple(n for n, at in zip(dataset.shape, key, strict=True) if isinstance(at, slice))
    if len(shape) < 2 or dataset.dtype.kind not in "uif" or not dataset.size:
        return np.asarray(dataset[key])
    dataset.read_direct(values := empty_frame(shape, dataset.dtype), key)
    return values


def _described(array: Array, node: Any) -> Array:
    """With HDF5's own labels of axes, and the voxel size that Fiji's HDF5 plug-in writes."""
    if not array.is_image:
        return array
    labels = "".join(label_of(axis.label) for axis in node.dims)
    voxel_um = np.ravel(node.attrs.get("element_size_um", ())).tolist()
    return replace(
        array,
        labels=labels,
        pitch_um=voxel_um[-1] if voxel_um else None,
        z_step_um=voxel_um[0] if len(voxel_um) == 3 else None,
    )
