"""Files that hold a camera's bytes and nothing else."""

from pathlib import Path

import numpy as np

from unlensed.drivers.image_files.planes import UNKNOWN, Index, NeedsOption, Planes, read_block
from unlensed.drivers.image_files.reading import Reading

_ROW_ALIGNMENTS = 4, 8, 16, 32, 64, 128, 256  # to which drivers pad their rows


def open_headerless(path: Path, reading: Reading) -> list[Planes]:
    size, shape, form = path.stat().st_size, reading.frame_shape, reading.form
    if not (shape and form):
        raise NeedsOption(
            "it has no header, so give --frame-size and --pixel-format, such as 640x480 and Mono16"
        )
    height, width = shape
    row_bytes = form.bytes_for(width)
    layouts = [(form.bytes_for(height * width), 0)]
    for padding in (-row_bytes % alignment for alignment in _ROW_ALIGNMENTS):
        layouts.append((height * (row_bytes + padding), padding))
    if not (fitting := [each for each in layouts if size and size % each[0] == 0]):
        raise ValueError(
            f"its {size:,} bytes are not a whole number of {reading.pixel_format} frames of "
            f"{width} × {height}, which take {layouts[0][0]:,} each; check --frame-size and "
            "--pixel-format"
        )

    def has_blank_padding(layout: tuple[int, int]) -> bool:
        rows = read_block(path, 0, np.dtype(np.uint8), (height, layout[0] // height))
        return not rows[:, row_bytes:].any()

    # Several can fit the file's size. Padding that is zero shows which is right.
    padded = (each for each in reversed(fitting[1:]) if each[1] and has_blank_padding(each))
    frame_bytes, padding = next(padded, fitting[0])
    is_plain = form.channels == "M" and not (form.packing or padding)

    def read(index: Index) -> np.ndarray:
        offset = index[0] * frame_bytes
        if is_plain:
            return read_block(path, offset, np.dtype("u1" if form.bits == 8 else "<u2"), shape)
        data = read_block(path, offset, np.dtype(np.uint8), (frame_bytes,))
        return form.decode(data, width, height, padding)

    planes = Planes(
        shape,
        read,
        UNKNOWN,
        (size // frame_bytes,),
        samples=min(len(form.channels), 3),
        white_level=2**form.bits - 1,
        bayer=form.bayer,
    )
    if padding:
        planes = planes.noting(f"Each row was taken to end in {padding} bytes of padding.")
    return [planes]
