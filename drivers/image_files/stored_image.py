"""One frame of a file."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unlensed.drivers.image_files.opening import in_working_type
from unlensed.drivers.image_files.planes import UnreadableImage, empty_frame, reading_file


@dataclass(frozen=True)
class StoredImage:
    """One frame of a file, not yet decoded."""

    name: str
    shape: tuple[int, int]
    _decode: Callable[[], np.ndarray]
    pitch_um: float | None = None
    """If the file states it, as the next two."""
    bayer: str | None = None
    black_level: float | None = None

    def read(self) -> np.ndarray:
        """(y, x) or (y, x, RGB), in proportion to the light, without any alpha channel."""
        with reading_file(self.name):
            pixels = self._decode()
            pixels = _in_rows(in_working_type(pixels[..., :3] if pixels.ndim == 3 else pixels))
        if pixels.shape[:2] != self.shape:
            raise UnreadableImage(f"{self.name} differs in size from the other frames")
        if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
            bad = pixels.size - np.count_nonzero(finite)
            raise UnreadableImage(f"{self.name} holds {bad} NaN or infinite values")
        return pixels


def _in_rows(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2 and pixels.flags.f_contiguous and not pixels.flags.c_contiguous:
        import cv2  # which transposes several times faster than NumPy

        return cv2.transpose(pixels.T, empty_frame(pixels.shape, pixels.dtype))
    return np.ascontiguousarray(pixels)
