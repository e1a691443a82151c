"""The simulated bench's optics.

Its own on purpose, and on a grid twice as fine as the sensor's: a simulator that shared the
solver's operator would hide the solver's mistakes.
"""

import numpy as np
from scipy import fft

from unlensed.drivers.device import Surroundings
from unlensed.drivers.simulated.samples import SAMPLES

PATCH_PX = 1152
OVERSAMPLING = 2


class Specimen:
    """A sample that repeats every `PATCH_PX` pixels, so that one patch serves the whole sensor."""

    def __init__(self, sample: str, surroundings: Surroundings) -> None:
        size, self._pitch_um = PATCH_PX * OVERSAMPLING, surroundings.pitch_um / OVERSAMPLING
        self._spectrum = fft.fft2(SAMPLES[sample](size, self._pitch_um), overwrite_x=True)
        self._frequency = fft.fftfreq(size, self._pitch_um)
        wavenumber = surroundings.medium_index / surroundings.wavelength_um
        half = self._frequency[: size // 2 + 1]
        axial_squared = wavenumber**2 - half[:, None] ** 2 - half**2
        self._propagates = axial_squared > 0
        self._axial = 2 * np.pi * (np.sqrt(axial_squared.clip(0)) - wavenumber)

    def intensity(self, distance_um: float, shift_yx_um: tuple[float, float]) -> np.ndarray:
        """What each pixel of the patch collects, as a share of the unobstructed light."""
        delay = (self._axial * distance_um).astype(np.float32)
        quarter = (np.cos(delay) + 1j * np.sin(delay)) * self._propagates
        spectrum = np.pad(quarter, (0, len(quarter) - 2), mode="reflect")
        spectrum *= self._spectrum
        down, across = (
            np.exp(-2j * np.pi * self._frequency * shift).astype(np.complex64)
            for shift in shift_yx_um
        )
        spectrum *= down[:, None]
        spectrum *= across
        fine = np.abs(fft.ifft2(spectrum, overwrite_x=True))
        return bin_mean(fine * fine, OVERSAMPLING)


def bin_mean(image: np.ndarray, factor: int) -> np.ndarray:
    parts = (image[y::factor, x::factor] for y in range(factor) for x in range(factor))
    return np.asarray(sum(parts) / factor**2)
