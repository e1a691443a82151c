"""MATLAB files. Those before version 7.3 can only be read a whole variable at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files.arrays import Array, Key, check_loadable, planes_among
from unlensed.drivers.image_files.formats.hdf5 import open_hdf5
from unlensed.drivers.image_files.planes import Planes
from unlensed.drivers.image_files.reading import Reading

_HDF5_VERSION = 2


def open_mat(path: Path, reading: Reading) -> list[Planes]:
    from scipy.io import matlab

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == _HDF5_VERSION:
            return open_hdf5(path, reading, matlab=True)
        listed = {name: (shape, kind) for name, shape, kind in matlab.whosmat(file)}

    @lru_cache(maxsize=16)
    def loaded(variable: str) -> dict[str, np.ndarray]:
        check_loadable(listed[variable][0])
        with path.open("rb") as file:
            value = matlab.loadmat(file, variable_names=[variable])[variable]
        return dict(_leaves(variable, value))

    def take(variable: str, name: str, key: Key) -> Any:
        return loaded(variable)[name][key]

    arrays: dict[str, Array] = {}
    for variable, (shape, kind) in listed.items():
        if kind in ("struct", "cell"):
            shapes = {name: value.shape for name, value in loaded(variable).items()}
        else:
            shapes = {} if kind in ("sparse", "function", "object", "opaque") else {variable: shape}
        arrays |= {x: Array(each, partial(take, variable, x)) for x, each in shapes.items()}
    planes = planes_among(arrays, reading, picture_first=True)
    return [replace(planes, release=loaded.cache_clear)]


def _leaves(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays in structures and cells, named like paths."""
    if not isinstance(value, np.ndarray):
        return
    if not (value.dtype.names or value.dtype == object):
        yield name, value
        return
    for number, item in enumerate(value.ravel("F"), 1):
        if not value.dtype.names:
            yield from _leaves(f"{name}/{number}", item)
        for field in value.dtype.names or ():
            place = f"{name}/{number}" if value.size > 1 else name
            yield from _leaves(f"{place}/{field}", item[field])
