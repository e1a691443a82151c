"""Where a ray from the object puts a plate's shadow, on a bench with glass and tilt.

Directions are complex numbers, tan x + i tan y, on the sensor's axes. Nothing here needs torch.
"""

import cmath
import math
from typing import Any

import numpy as np

from unlensed.reconstruction.fza.corrections import Corrections


def rays_of(corrections: Corrections, places: np.ndarray, parallax: complex = 0) -> np.ndarray:
    """From points of the picture through a plate."""
    places = places / (1 + (places * complex(*corrections.keystone).conjugate()).real)
    return np.asarray(places * cmath.rect(1, math.radians(corrections.rotation_deg)) + parallax)


def shifts(corrections: Corrections, places: np.ndarray, parallax: complex = 0) -> np.ndarray:
    """How far points of the picture move a plate's shadow from its centre, in gaps."""
    rays = rays_of(corrections, places, parallax)
    return np.asarray(on_sensor(corrections, rays) - on_sensor(corrections, np.array(parallax)))


def on_sensor(corrections: Corrections, rays: np.ndarray) -> np.ndarray:
    """How far rays move sideways between the plate and the sensor, in gaps."""
    bent = rays
    for _ in range(8):
        bent = rays / (1 + corrections.distortion * np.abs(bent) ** 2).clip(0.5)
    return np.asarray(bent / (1 + (bent * slope_of(corrections).conjugate()).real))


def fall_off_terms(rays: Any) -> list[Any]:
    """Of an array or a tensor."""
    squared = abs(rays) ** 2
    return [squared, squared**2, rays.real, rays.imag]


def slope_of(corrections: Corrections) -> complex:
    return complex(*(math.tan(math.radians(each)) for each in corrections.tilt_deg))
