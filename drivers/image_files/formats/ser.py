"""SER videos, version 3, from astronomy and machine-vision cameras. FFmpeg drops their times."""

import math
from pathlib import Path

import numpy as np

from unlensed.drivers.image_files.planes import TIME, Index, Planes, check_shape, read_block
from unlensed.drivers.image_files.reading import Reading

_NUMBERS = "camera", "colour", "byte_order", "width", "height", "bits", "frames"
_HEADER = np.dtype([("id", "S14"), *((name, "<u4") for name in _NUMBERS), ("rest", "V136")])
_MOSAICS = {8: "RGGB", 9: "GRBG", 10: "GBRG", 11: "BGGR"}
_MONO, _RGB, _BGR = 0, 100, 101
_TICK_S = 1e-7


def open_ser(path: Path, reading: Reading) -> list[Planes]:
    header = read_block(path, 0, _HEADER, (1,))[0]
    _, colour, _, width, height, bits, frames = (int(header[name]) for name in _NUMBERS)
    if colour not in (_MONO, _RGB, _BGR, *_MOSAICS) or not 1 <= bits <= 16:
        raise ValueError("it is not a SER video of grey, Bayer or RGB frames")
    check_shape((height, width))
    shape = (height, width, 3) if colour >= _RGB else (height, width)
    dtype = np.dtype("u1" if bits <= 8 else "<u2")
    frame_bytes, size = math.prod(shape) * dtype.itemsize, path.stat().st_size - _HEADER.itemsize
    # A recording that was cut off has not had its count filled in.
    count = min(frames or size, size // frame_bytes)
    if bits > 8 and _is_swapped(read_block(path, _HEADER.itemsize, dtype, shape)):
        dtype = dtype.newbyteorder()

    def read(index: Index) -> np.ndarray:
        pixels = read_block(path, _HEADER.itemsize + index[0] * frame_bytes, dtype, shape)
        return pixels[..., ::-1] if colour == _BGR else pixels

    time_s = None
    if count == frames and size >= count * (frame_bytes + 8):
        ticks = read_block(path, _HEADER.itemsize + count * frame_bytes, np.dtype("<i8"), (count,))
        time_s = (ticks - ticks[0]) * _TICK_S if ticks[-1] > ticks[0] else None
    cut = f"{path.name} is cut short, and has {count} of its {frames} frames."
    return [
        Planes(
            (height, width),
            read,
            TIME,
            (count,),
            samples=3 if colour >= _RGB else 1,
            time_s=time_s,
            bayer=_MOSAICS.get(colour),
            notes=(cut,) * (count < frames),
        )
    ]


def _is_swapped(frame: np.ndarray) -> bool:
    """The header's flag cannot tell: most programs set it the opposite way to the specification.

    Read in the wrong order, the noise of the low byte makes neighbours differ far more.
    """
    rows = frame[:: max(len(frame) // 16, 1)]

    def roughness(values: np.ndarray) -> float:
        levels = values.astype(np.float32)
        return float(np.abs(levels[:, 2:] - levels[:, :-2]).sum() / max(levels.sum(), 1))

    return roughness(rows.byteswap()) < 0.9 * roughness(rows)
