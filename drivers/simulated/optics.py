"""The simulated bench's optics under a plane wave, and what its pixels collect.

Its own on purpose, and on a grid finer than the sensor's: a simulator that shared the solver's
operator would hide the solver's mistakes.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft, special

from unlensed.drivers.device import Surroundings
from unlensed.drivers.simulated.samples import SAMPLES

PATCH_PX = 1152
OVERSAMPLING = 2


@dataclass(frozen=True)
class Grid:
    """The points on which a sample is drawn. It repeats, so one patch serves the whole sensor."""

    pitch_um: float
    """The sensor's."""
    patch_px: int = PATCH_PX
    oversampling: int = OVERSAMPLING
    active_share: float = 1.0
    """Of a pixel's side."""

    @property
    def size(self) -> int:
        return self.patch_px * self.oversampling

    @property
    def step_um(self) -> float:
        return self.pitch_um / self.oversampling

    def collected(self, light: np.ndarray, blur_um: float = 0.0) -> np.ndarray:
        """Each pixel's mean over its active area, after a blur by a disc of this diameter."""
        factor = self.oversampling
        if self.active_share == 1 and not blur_um:
            return bin_mean(light, factor)
        down, across = fft.fftfreq(light.shape[0])[:, None], fft.rfftfreq(light.shape[1])
        spectrum = fft.rfft2(light)
        for frequency in down, across:
            to_centre = np.exp(1j * np.pi * (factor - 1) * frequency)
            spectrum *= (np.sinc(self.active_share * factor * frequency) * to_centre).astype("c8")
        if blur_um:
            angle = (
                (np.pi * blur_um / self.step_um * np.hypot(down, across)).clip(1e-6).astype("f4")
            )
            spectrum *= 2 * special.j1(angle) / angle
        return np.asarray(fft.irfft2(spectrum, light.shape)[::factor, ::factor].clip(0))


class PlaneWave:
    """Carries the wave behind a repeating sample to the sensor."""

    def __init__(self, grid: Grid, medium_wavelength_um: float) -> None:
        self._grid, self._frequency = grid, fft.fftfreq(grid.size, grid.step_um)
        wavenumber, half = 1 / medium_wavelength_um, self._frequency[: grid.size // 2 + 1]
        axial_squared = wavenumber**2 - half[:, None] ** 2 - half**2
        self._propagates = axial_squared > 0
        self._axial = 2 * np.pi * (np.sqrt(axial_squared.clip(0)) - wavenumber)
        self._transfer = lru_cache(maxsize=1)(self._make_transfer)

    def intensity(
        self, spectrum: np.ndarray, distance_um: float, shift_yx_um: tuple[float, float]
    ) -> np.ndarray:
        """What each pixel of the patch collects, as a share of the unobstructed light."""
        fine = np.abs(
            fft.ifft2(spectrum * self._transfer(distance_um, shift_yx_um), overwrite_x=True)
        )
        return self._grid.collected(fine * fine)

    def _make_transfer(self, distance_um: float, shift_yx_um: tuple[float, float]) -> np.ndarray:
        quarter = phasor(self._axial * distance_um) * self._propagates
        transfer = np.pad(quarter, (0, len(quarter) - 2), mode="reflect")
        down, across = (phasor(-2 * np.pi * self._frequency * shift) for shift in shift_yx_um)
        transfer *= down[:, None]
        transfer *= across
        return transfer


class Specimen:
    """One of `SAMPLES` under the bench's plane wave, with no camera."""

    def __init__(self, sample: str, surroundings: Surroundings) -> None:
        grid = Grid(surroundings.pitch_um)
        self._spectrum = fft.fft2(SAMPLES[sample](grid.size, grid.step_um), overwrite_x=True)
        self._wave = PlaneWave(grid, surroundings.wavelength_um / surroundings.medium_index)

    def intensity(self, distance_um: float, shift_yx_um: tuple[float, float]) -> np.ndarray:
        return self._wave.intensity(self._spectrum, distance_um, shift_yx_um)


def phasor(angle: np.ndarray) -> np.ndarray:
    """exp(i angle), in single precision."""
    angle, wave = angle.astype(np.float32, copy=False), np.empty(angle.shape, np.complex64)
    wave.real, wave.imag = np.cos(angle), np.sin(angle)
    return wave


def bin_mean(image: np.ndarray, factor: int) -> np.ndarray:
    parts = (image[y::factor, x::factor] for y in range(factor) for x in range(factor))
    return np.asarray(sum(parts) / factor**2)
