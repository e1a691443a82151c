"""Telling whole image files from those that a power cut or a broken copy left empty or short."""

import os
from pathlib import Path

import numpy as np
import tifffile

END_MARK = b"UNLENSED"
"""After a frame's pixels. NTFS and XFS can leave a file its full size, with zeros at its end."""


def ends_with_mark(path: Path) -> bool:
    try:
        with path.open("rb", buffering=0) as file:
            start = file.read(2)
            file.seek(-len(END_MARK), os.SEEK_END)
            return start in (b"II", b"MM") and file.read() == END_MARK
    except PermissionError:  # no sign of damage; whoever reads it is told the true cause
        return True
    except OSError:
        return False


def is_whole_tiff(path: Path) -> bool:
    """Whether it has pages, and is long enough for all their pixels."""
    try:
        with tifffile.TiffFile(path, _multifile=False) as tiff:
            ends = [page.dataoffsets[-1] + page.databytecounts[-1] for page in tiff.pages]
            return max(ends) <= tiff.filehandle.size
    except PermissionError:
        return True
    except Exception:  # a damaged file can raise nearly anything
        return False


def marked_pixels(path: Path, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """Read the pixels that come just before the end mark, without parsing the file."""
    pixels = np.empty(shape, dtype)
    with path.open("rb") as file:
        file.seek(-len(END_MARK) - pixels.nbytes, os.SEEK_END)
        file.readinto(pixels.data)
    return pixels
