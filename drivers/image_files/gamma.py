"""The curves by which files encode light, and their undoing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np


@dataclass(frozen=True)
class Gamma:
    name: str
    to_light: Callable[[np.ndarray], np.ndarray]
    """From encoded values to light, both from 0 to 1."""

    def undone(self, pixels: np.ndarray, white_level: float | None) -> np.ndarray:
        """As float32, on the same scale. White is the type's largest number, or 1, if unstated."""
        if pixels.dtype not in (np.uint8, np.uint16):
            white = white_level or 1.0
            return np.asarray(white * self.to_light(np.maximum(pixels / white, 0)), np.float32)
        largest = np.iinfo(pixels.dtype).max
        table = _table(self, largest, white_level or largest)
        if pixels.dtype == np.uint16:
            return np.asarray(table.take(pixels))
        import cv2

        return cv2.LUT(pixels, table)


@lru_cache(maxsize=4)
def _table(gamma: Gamma, largest: int, white: float) -> np.ndarray:
    return np.asarray(white * gamma.to_light(np.arange(largest + 1) / white), np.float32)


LINEAR = Gamma("linear", lambda values: values)
SRGB = Gamma("sRGB", lambda v: np.where(v > 0.04045, ((v + 0.055) / 1.055) ** 2.4, v / 12.92))
BT709 = Gamma(
    "BT.709", lambda v: np.where(v >= 0.081, ((v + 0.099) / 1.099) ** (1 / 0.45), v / 4.5)
)
EXIF_SRGB = 1
"""The value of EXIF's ColorSpace tag that means sRGB."""
UNSTATED = (
    "The file does not state its gamma, so its counts were taken as linear. "
    "If the camera applied one, give --gamma."
)


def power(exponent: float) -> Gamma:
    return LINEAR if abs(exponent - 1) < 0.01 else Gamma(f"{exponent:.3g}", lambda v: v**exponent)


def gamma_named(name: str) -> Gamma:
    return {"linear": LINEAR, "srgb": SRGB, "bt709": BT709}.get(name) or power(float(name))


@lru_cache(maxsize=4)
def gamma_of_profile(profile: bytes) -> Gamma | None:
    """The curve that an ICC profile gives to greys, or None if it is no grey or RGB profile."""
    import imagecodecs

    encoded = np.linspace(0, 1, 1024, dtype=np.float32)
    for space, ramp in (("rgb", np.dstack([encoded] * 3)), ("gray", encoded[None])):
        try:
            light = imagecodecs.cms_transform(
                ramp,
                profile,
                imagecodecs.cms_profile("gray", gamma=1.0),
                colorspace=space,
                outcolorspace="gray",
                intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
            ).ravel()
        except imagecodecs.CmsError:
            continue
        for known in LINEAR, SRGB:
            if np.allclose(light, known.to_light(encoded), atol=1e-3):
                return known
        return Gamma("ICC profile's", partial(_interpolated, light))
    return None


def _interpolated(light: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray(np.interp(values, np.linspace(0, 1, len(light)), light))
