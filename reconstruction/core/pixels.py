"""Colour, samples and checksums of raw frames, without torch, as the window needs them too."""

import math
import zlib
from collections.abc import Iterable

import cv2
import numpy as np

# Bilinear interpolation between the sites of green, and between those of red or blue.
_CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
_SQUARE = np.outer([1, 2, 1], [1, 2, 1]) / 4


def check_image(name: str, image: np.ndarray) -> None:
    if image.ndim < 2 or image.shape[2:] not in ((), (3,)) or image.dtype.kind not in "uif":
        raise ValueError(f"{name} is not an image, but {image.dtype} of shape {image.shape}")


def mosaic_site(number: int) -> tuple[slice, slice]:
    """The pixels at one of the four places of a Bayer pattern, which count along its rows."""
    return np.s_[number // 2 :: 2, number % 2 :: 2]


def one_channel(pixels: np.ndarray, bayer: str | None = None) -> np.ndarray:
    """Colour becomes the mean of red, green and blue, in floating point."""
    if pixels.ndim == 3:
        return cv2.transform(pixels.astype(np.float32, copy=False), np.full((1, 3), 1 / 3))
    if not bayer:
        return pixels
    green, rest = (_interpolated(pixels, bayer, colours) for colours in ("G", "RB"))
    return cv2.addWeighted(green, 1 / 3, rest, 1 / 3, 0)


def demosaiced(mosaic: np.ndarray, bayer: str) -> np.ndarray:
    """As float32 (y, x, RGB)."""
    return cv2.merge([_interpolated(mosaic, bayer, colour) for colour in "RGB"])


def _interpolated(mosaic: np.ndarray, bayer: str, colours: str) -> np.ndarray:
    """The sum of these colours at every pixel."""
    sparse = np.zeros(mosaic.shape, np.float32)
    for index, colour in enumerate(bayer):
        if colour in colours:
            sparse[mosaic_site(index)] = mosaic[mosaic_site(index)]
    return cv2.filter2D(sparse, -1, _CROSS if colours == "G" else _SQUARE)


def checksums(images: Iterable[np.ndarray]) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(image).data) for image in images]


def sample_pixels(pixels: np.ndarray, most: int = 60_000) -> np.ndarray:
    """Evenly spread values. The stride is odd, so that it meets every colour of a mosaic."""
    stride = math.isqrt(pixels.shape[0] * pixels.shape[1] // most) | 1
    return pixels[::stride, ::stride].ravel()
