"""One file as planes of counts: the right reader, and then what the file or the user states."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from unlensed.drivers.image_files.formats.camera_raw import open_camera_raw
from unlensed.drivers.image_files.formats.fits import open_fits
from unlensed.drivers.image_files.formats.hdf5 import open_hdf5
from unlensed.drivers.image_files.formats.headerless import open_headerless
from unlensed.drivers.image_files.formats.matlab import open_mat
from unlensed.drivers.image_files.formats.numpy_files import open_npy, open_npz
from unlensed.drivers.image_files.formats.ome_zarr import ZARR_FILES, open_zarr
from unlensed.drivers.image_files.formats.pictures import open_picture
from unlensed.drivers.image_files.formats.ser import open_ser
from unlensed.drivers.image_files.formats.tiff import open_companion, open_tiff
from unlensed.drivers.image_files.formats.video import open_video
from unlensed.drivers.image_files.gamma import LINEAR, gamma_named
from unlensed.drivers.image_files.planes import (
    Index,
    OtherFormat,
    Planes,
    UnreadableImage,
    check_count,
    check_shape,
    reading_file,
)
from unlensed.drivers.image_files.reading import Reading

_Reader = Callable[[Path, Reading], list[Planes]]
_PICTURES = ".png", ".bmp", ".jpg", ".jpeg", ".pgm", ".ppm", ".pnm"
_CAMERA_RAW = ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2"
_FITS = ".fits", ".fit", ".fts"
HEADERLESS_SUFFIXES = ".raw", ".bin"
_READERS: dict[str, _Reader] = {
    **dict.fromkeys(_PICTURES, open_picture),
    **dict.fromkeys(_CAMERA_RAW, open_camera_raw),
    **dict.fromkeys(_FITS, open_fits),
    **dict.fromkeys((".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".wmv"), open_video),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), open_hdf5),
    **dict.fromkeys(HEADERLESS_SUFFIXES, open_headerless),
    ".npy": open_npy,
    ".npz": open_npz,
    ".mat": open_mat,
    ".ser": open_ser,
    ".ome": open_companion,
    ".zarr": open_zarr,
}
STILL_SUFFIXES = (".tif", ".tiff", ".npy", *_PICTURES, *_CAMERA_RAW, *_FITS)
"""Of the files that cameras' programs save a frame at a time."""
SUFFIXES = tuple(dict.fromkeys([*STILL_SUFFIXES, ".btf", ".tf8", *_READERS]))
_FORMATS = (
    "TIFF, PNG, BMP, JPEG, PGM, DNG, FITS, .npy, .npz, MAT, HDF5, OME-Zarr, AVI, MP4 or SER file; "
    "if it has no header, give --frame-size and --pixel-format"
)
# For each of TIFF's orientations: the steps along y and x, and whether the axes then swap.
_TURNS = {
    2: (1, -1, False),
    3: (-1, -1, False),
    4: (-1, 1, False),
    5: (1, 1, True),
    6: (-1, 1, True),
    7: (-1, -1, True),
    8: (1, -1, True),
}


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ZARR_FILES)


def open_file(path: Path, reading: Reading, *, alone: bool = False) -> list[Planes]:
    """The planes of each position, from headers alone where the format allows.

    `alone` reads a file by itself, even if its metadata makes it one of a set.
    """
    with reading_file(path):
        reader, positions = _positions(path, reading, alone)
        if not (positions and all(each.count for each in positions)):
            raise UnreadableImage(f"{path} holds no image")
        for planes in positions:
            check_shape(planes.shape)
            check_count(planes.count)
        if reader is not open_headerless and (reading.pixel_format or reading.frame_size):
            positions = [_unpacked(each, reading) for each in positions]
        return [_upright(_linear(each.squeezed(), reading), reading) for each in positions]


def _positions(path: Path, reading: Reading, alone: bool) -> tuple[_Reader, list[Planes]]:
    """The name says which library to ask. A picture with the wrong name is still recognised."""
    if path.is_dir():
        return open_zarr, open_zarr(path, reading)
    tiff: _Reader = partial(open_tiff, alone=alone)
    named = _READERS.get(path.suffix.lower(), tiff)
    for reader in dict.fromkeys([named, tiff, open_picture, open_npy]):
        with suppress(OtherFormat):
            return reader, reader(path, reading)
    if reading.frame_size or reading.pixel_format:
        return open_headerless, open_headerless(path, reading)
    raise UnreadableImage(f"{path} is not a {_FORMATS}")


def _unpacked(planes: Planes, reading: Reading) -> Planes:
    """Each row of the picture is taken as the bytes of a row of pixels."""
    first = planes.read((0,) * len(planes.sizes))
    if not (form := reading.form):
        if reading.frame_shape != planes.shape:
            raise ValueError("it states its own size; --frame-size goes with --pixel-format")
        return planes
    stated = replace(planes, bayer=form.bayer or planes.bayer)
    is_bytes = first.dtype == np.uint8 and (first.ndim == 2 or first.shape[2] == 2)
    if not is_bytes or reading.frame_shape == planes.shape or form.bytes_for(1) == 1:
        if form.packing and reading.frame_shape != planes.shape:
            raise ValueError(f"it holds {first.dtype} pixels, not {reading.pixel_format} bytes")
        return stated
    rows = first.reshape(len(first), -1)
    used = int(np.flatnonzero(rows.any(0)).max(initial=-1)) + 1  # padding is zero, as a rule
    width = -(-used * 8 // form.bytes_for(8))
    width -= form.bytes_for(width) > rows.shape[1]
    height, width = reading.frame_shape or (len(rows), width)
    if height > len(rows) or not 0 < form.bytes_for(width) <= rows.shape[1]:
        raise ValueError(
            f"its {len(rows)} rows of {rows.shape[1]} bytes do not hold {width} × {height} pixels "
            f"of {reading.pixel_format}"
        )
    padding = rows.shape[1] - form.bytes_for(width)

    def read(index: Index) -> np.ndarray:
        return form.decode(planes.read(index).ravel(), width, height, padding)

    if not reading.frame_size:
        stated = stated.noting(
            f"The bytes were read as {width} × {height} pixels; --frame-size can say otherwise."
        )
    samples = min(len(form.channels), 3)
    return replace(stated, shape=(height, width), read=read, samples=samples, gamma=None)


def _linear(planes: Planes, reading: Reading) -> Planes:
    gamma = gamma_named(reading.gamma) if reading.gamma else planes.gamma
    if gamma is None or gamma is LINEAR:
        return replace(planes, gamma=None)
    linear = replace(
        planes,
        read=lambda index: gamma.undone(in_working_type(planes.read(index)), planes.white_level),
        gamma=gamma,
    )
    note = f"The file's {gamma.name} gamma was undone; --gamma linear keeps its counts."
    return linear if reading.gamma else linear.noting(note)


def _upright(planes: Planes, reading: Reading) -> Planes:
    if planes.orientation not in _TURNS or reading.orientation == "stored":
        return planes
    y_step, x_step, swapped = _TURNS[planes.orientation]

    def turned(pixels: np.ndarray) -> np.ndarray:
        pixels = pixels[::y_step, ::x_step]
        return pixels.swapaxes(0, 1) if swapped else pixels

    (height, width), bayer = planes.shape, planes.bayer
    if bayer:  # a corner of the sensor's parity turns as the whole does
        corner = np.tile(np.reshape(list(bayer), (2, 2)), (2, 2))[: 2 + height % 2, : 2 + width % 2]
        bayer = "".join(turned(corner)[:2, :2].ravel())
    return replace(
        planes,
        shape=(width, height) if swapped else (height, width),
        read=lambda index: turned(planes.read(index)),
        bayer=bayer,
    ).noting("The picture was turned as its file states; --orientation stored keeps it as it is.")


def in_working_type(pixels: np.ndarray) -> np.ndarray:
    """uint8, uint16, or else float32, in this machine's byte order."""
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"it holds {pixels.dtype} values, not intensities")
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    with np.errstate(over="ignore"):
        return pixels.astype(np.float32, copy=False)
