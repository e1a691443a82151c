""".npy and .npz files."""

import math
import zipfile
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files.arrays import Array, Key, check_loadable, planes_among, planes_of
from unlensed.drivers.image_files.planes import OtherFormat, Planes, read_block
from unlensed.drivers.image_files.reading import Reading


def open_npy(path: Path, reading: Reading) -> list[Planes]:
    with path.open("rb") as file:
        try:
            np.lib.format.read_magic(file)
        except ValueError:
            raise OtherFormat from None
    mapped = np.lib.format.open_memmap(path, "r")
    shape, dtype, offset, in_rows = mapped.shape, mapped.dtype, mapped.offset, mapped.flags["C"]

    def take(key: Key) -> np.ndarray:
        leading = tuple(each for each in key if isinstance(each, int))
        if in_rows and key[: len(leading)] == leading:
            rest = shape[len(leading) :]
            number = int(np.ravel_multi_index(leading, shape[: len(leading)])) if leading else 0
            return read_block(path, offset + number * math.prod(rest) * dtype.itemsize, dtype, rest)
        # Mapped anew each time, so that neither the file nor its pages are held.
        return np.array(np.lib.format.open_memmap(path, "r")[key])

    return [planes_of(Array(shape, take), reading)]


def open_npz(path: Path, reading: Reading) -> list[Planes]:
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        for name in (each for each in archive.namelist() if each.endswith(".npy")):
            with archive.open(name) as file:
                first_version = np.lib.format.read_magic(file) == (1, 0)
                shapes[name.removesuffix(".npy")] = (
                    np.lib.format.read_array_header_1_0(file)
                    if first_version
                    else np.lib.format.read_array_header_2_0(file)
                )[0]

    @lru_cache(maxsize=16)
    def loaded(name: str) -> np.ndarray:
        check_loadable(shapes[name])
        with np.load(path, allow_pickle=False) as arrays:
            return np.asarray(arrays[name])

    def take(name: str, key: Key) -> Any:
        return loaded(name)[key]

    arrays = {name: Array(shape, partial(take, name)) for name, shape in shapes.items()}
    return [replace(planes_among(arrays, reading), release=loaded.cache_clear)]
