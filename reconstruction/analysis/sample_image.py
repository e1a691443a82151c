"""A reconstructed sample, as measuring takes it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unlensed.reconstruction.geometry import LEVEL, Tilt
from unlensed.reconstruction.optics import Optics

_PIXEL_BLUR_PX, _LIGHT_BLUR_WAVELENGTHS = 0.5, 0.38  # the latter is that of an aperture of 0.55


@dataclass(frozen=True)
class SampleImage:
    amplitude: np.ndarray
    """(y, x), float32, on any scale."""
    phase: np.ndarray
    """In radians, wrapped or not."""
    optics: Optics
    """The plane wave and the pixels that the sample sees."""
    z_um: float
    """From the sensor."""
    origin_um: tuple[float, float] = (0.0, 0.0)
    """The x and y of its first pixel's centre, from that of the frame's first pixel."""
    magnification: float = 1.0
    """Of the sample's shadow on the sensor, under a point source."""
    tilt: Tilt = LEVEL
    """Of the plane on which it is in focus."""
    reliable: bool = True
    """Whether its phase can be measured on."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.phase.shape[0], self.phase.shape[1]

    @property
    def blur_px(self) -> float:
        """The standard deviation by which the pixels and diffraction spread a sharp edge."""
        light_um = _LIGHT_BLUR_WAVELENGTHS * self.optics.medium_wavelength_um
        return math.hypot(_PIXEL_BLUR_PX, light_um / self.optics.pitch_um)

    @property
    def depth_of_field_um(self) -> float:
        """The defocus that spreads an edge by about as much again."""
        return 6 * (self.blur_px * self.optics.pitch_um) ** 2 / self.optics.medium_wavelength_um

    @property
    def near_um(self) -> float:
        """The defocus within which an outline is as good as in focus."""
        return 3 * self.depth_of_field_um

    def plane_um(self, x_um: np.ndarray, y_um: np.ndarray) -> np.ndarray:
        """The depth at which it is in focus at these places."""
        down, right = (
            at - origin_um - (side - 1) / 2 * self.optics.pitch_um
            for at, origin_um, side in zip(
                (y_um, x_um), self.origin_um[::-1], self.shape, strict=True
            )
        )
        rise_um = self.tilt.offset_um + self.tilt.down * down + self.tilt.right * right
        return np.asarray(self.z_um + rise_um)

    def field(self) -> np.ndarray:
        return np.asarray(self.amplitude * (np.cos(self.phase) + 1j * np.sin(self.phase)))

    def with_field(self, field: np.ndarray) -> Self:
        return replace(self, amplitude=abs(field), phase=np.angle(field))

    def enlargement(self, offsets_um: np.ndarray) -> np.ndarray:
        """How much larger than life an object looks, if refocusing by so much brings it in."""
        return np.asarray(1 + offsets_um * (self.magnification - 1) / self.z_um)
