"""From numbers to something to look at."""

import math
from functools import cache
from typing import Literal

import cv2
import numpy as np

from unlensed.reconstruction.core.pixels import sample_pixels

ColourMap = Literal["grey", "viridis", "inferno", "cividis", "turbo", "cyclic"]
WRAPPED_LEVELS = -np.pi, np.pi
_WRAPS_FROM = 0.9 * np.pi


def display_levels(image: np.ndarray) -> tuple[float, float]:
    """Black and white, leaving out the few most extreme values."""
    values = sample_pixels(image, 40_000).astype(np.float32, copy=False)  # 16 bits are slow
    places = len(values) // 2000, -1 - len(values) // 2000
    # One at a time, which NumPy does several times faster than both at once or a sort.
    low, high = (float(np.partition(values, place)[place]) for place in places)
    return low, max(high, low + 1e-6)


def look_of(
    own: tuple[float, float],
    colours: ColourMap | None,
    levels: tuple[float, float] | None,
    *,
    wrapped: bool,
) -> tuple[ColourMap, tuple[float, float]]:
    """The colour map and levels for an image with these levels of its own, unless they are given.

    Only phase that reaches both ends of its circle is shown all round it, as weak phase would fade.
    """
    low, high = levels or own
    wraps = wrapped and low < -_WRAPS_FROM and high > _WRAPS_FROM
    colours = colours or ("cyclic" if wraps else "grey")
    return colours, levels or (WRAPPED_LEVELS if wrapped and colours == "cyclic" else own)


def to_bytes(image: np.ndarray, levels: tuple[float, float]) -> np.ndarray:
    low, high = levels
    scale = 255 / (high - low)
    return cv2.addWeighted(image, scale, image, 0, -low * scale, dtype=cv2.CV_8U)


def to_shades(image: np.ndarray, levels: tuple[float, float], *, linear_light: bool) -> np.ndarray:
    """Bytes for a screen. Linear light goes through the sRGB curve."""
    if not linear_light:
        return to_bytes(image, levels)
    low, high = levels
    scale = 65535 / (high - low)
    steps: np.ndarray = cv2.addWeighted(image, scale, image, 0, -low * scale, dtype=cv2.CV_16U)
    shades: np.ndarray = _srgb_table()[steps]
    return shades


@cache
def _srgb_table() -> np.ndarray:
    light = np.linspace(0, 1, 65536)
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.round(255 * encoded).astype(np.uint8)


def colours_last(planes: np.ndarray) -> np.ndarray:
    """(colour, y, x) as (y, x) or (y, x, RGB)."""
    return planes[0] if len(planes) == 1 else np.ascontiguousarray(planes.transpose(1, 2, 0))


def reduced(image: np.ndarray, longest_side: int) -> np.ndarray:
    height, width = image.shape[:2]
    scale = min(longest_side / max(height, width), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def side_by_side(images: list[np.ndarray], longest_side: int) -> np.ndarray:
    """Each in its own levels, reduced to fit."""
    small = (reduced(image, longest_side) for image in images)
    return np.hstack([to_bytes(image, display_levels(image)) for image in small])


def png(image: np.ndarray) -> bytes:
    """Of grey or RGB bytes. Fringes barely shrink, and trying takes as long as ASM does."""
    import imagecodecs

    return bytes(imagecodecs.png_encode(image, level=0, filter=imagecodecs.PNG.FILTER.NONE))


def round_length_um(most_um: float) -> float:
    """For a scale bar: 1, 2 or 5 times a power of ten."""
    decade = 10.0 ** math.floor(math.log10(most_um))
    return next(size * decade for size in (5, 2, 1, 0.5) if size * decade <= most_um)


@cache
def colour_table(name: ColourMap) -> np.ndarray:
    """256 colours, as RGB bytes."""
    ramp = np.arange(256, dtype=np.uint8)[:, None]
    if name == "grey":
        return np.repeat(ramp, 3, 1)
    code = getattr(cv2, f"COLORMAP_{'twilight' if name == 'cyclic' else name}".upper())
    return np.ascontiguousarray(cv2.applyColorMap(ramp, code)[:, 0, ::-1])
