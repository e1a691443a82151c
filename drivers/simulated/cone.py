"""The simulated bench's optics under a pinhole or an LED.

The spherical wave itself falls on the sample, with no paraxial step, so magnification and slanting
rays come out by themselves. The sensor is worked out in tiles, each around its own chief ray.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from unlensed.drivers.simulated.optics import Grid, phasor

_SPECTRUM_POINTS = 5
_FADE_PX, _MOST_MARGIN_PX, _MOST_TILE_PX = 32, 400, 768
# Of the frequencies that the grid holds, the share that the cone may take up within a tile.
_CONE_SHARE = 0.25


@dataclass(frozen=True)
class Cone:
    """Light from a disc on the axis. The axis meets the middle of the sensor and of the patch."""

    grid: Grid
    medium_wavelength_um: float
    source_distance_um: float
    source_size_um: float = 0.0
    relative_bandwidth: float = 0.0
    """The full width at half maximum of a Gaussian spectrum, over its middle."""

    def intensity(
        self,
        sample: np.ndarray,
        distance_um: float,
        shift_yx_um: tuple[float, float],
        corner_yx_px: tuple[float, float],
        shape: tuple[int, int],
    ) -> np.ndarray:
        """What these pixels collect, over the light on the axis. The corner counts from there."""
        grid, light = self.grid, np.empty(shape, np.float32)
        steepest = _CONE_SHARE * self.medium_wavelength_um / (2 * grid.step_um)
        most = min(max(2 * steepest * self.source_distance_um / grid.pitch_um, 64), _MOST_TILE_PX)
        height, width = (math.ceil(n / math.ceil(n / most)) for n in shape)
        for y in range(0, shape[0], height):
            for x in range(0, shape[1], width):
                tile = light[y : y + height, x : x + width]
                corner_px = np.add(corner_yx_px, (y, x))
                tile[:] = self._tile(sample, distance_um, shift_yx_um, corner_px, tile.shape)
        return light

    def _tile(
        self,
        sample: np.ndarray,
        distance_um: float,
        shift_yx_um: tuple[float, float],
        corner_px: np.ndarray,
        shape: tuple[int, ...],
    ) -> np.ndarray:
        grid, far_um, step_um = self.grid, self.source_distance_um, self.grid.step_um
        near_um = far_um - distance_um
        spread_px = 0.6 * distance_um * self.medium_wavelength_um / grid.pitch_um**2
        margin = min(math.ceil(spread_px), _MOST_MARGIN_PX) + _FADE_PX
        sizes = [fft.next_fast_len(n + 2 * margin) * grid.oversampling for n in shape]
        picks, places_um, onward_um, fades = [], [], [], []
        for size, corner, shift_um in zip(sizes, corner_px, shift_yx_um, strict=True):
            # The grid's middle, on the sensor and where its ray crosses the sample.
            lands_um = (corner - margin) * grid.pitch_um + size * step_um / 2
            first = round((lands_um * near_um / far_um - shift_um) / step_um - size / 2)
            picks.append((first + grid.size // 2 + np.arange(size)) % grid.size)
            places_um.append((first + 0.5 + np.arange(size)) * step_um + shift_um)
            onward_um.append(lands_um - places_um[-1].mean())
            edge = np.minimum(np.arange(size), np.arange(size)[::-1]) / grid.oversampling
            fades.append(np.sin(np.pi / 2 * (edge / _FADE_PX).clip(max=1), dtype=np.float32) ** 2)
        y_um, x_um = places_um[0][:, None].astype(np.float32), places_um[1].astype(np.float32)
        middle_um = np.array([each.mean() for each in places_um])
        sines = (middle_um / math.hypot(near_um, *middle_um)).tolist()
        off_axis = y_um**2 + x_um**2
        path_um = np.sqrt(near_um**2 + off_axis)
        # Less the chief ray's slope, which the transfer function takes up.
        lead_um = off_axis / (path_um + near_um) - sines[0] * y_um - sines[1] * x_um
        lit = sample[np.ix_(*picks)] * (far_um / path_um * fades[0][:, None] * fades[1])
        down, across = (fft.fftfreq(size, step_um).astype(np.float32) for size in sizes)
        onward = down[:, None] * float(onward_um[0]) + across * float(onward_um[1])
        light = np.zeros(sizes, np.float32)
        for wavelength_um, share in self._spectrum():
            spectrum = fft.fft2(lit * phasor(2 * np.pi / wavelength_um * lead_um), overwrite_x=True)
            slope = (wavelength_um * down[:, None] + sines[0]) ** 2
            slope = slope + (wavelength_um * across + sines[1]) ** 2
            lag = distance_um / wavelength_um * slope / (1 + np.sqrt((1 - slope).clip(0)))
            spectrum *= phasor(2 * np.pi * (onward - lag)) * (slope < 1)
            light += share * np.abs(fft.ifft2(spectrum, overwrite_x=True)) ** 2
        pixels = grid.collected(light, self.source_size_um * distance_um / near_um)
        return pixels[margin : margin + shape[0], margin : margin + shape[1]]

    def _spectrum(self) -> list[tuple[float, float]]:
        """Wavelengths and their shares, by Gauss–Hermite quadrature."""
        count = _SPECTRUM_POINTS if self.relative_bandwidth else 1
        points, weights = np.polynomial.hermite_e.hermegauss(count)
        deviation = self.relative_bandwidth / math.sqrt(8 * math.log(2))
        wavelengths_um = self.medium_wavelength_um * (1 + deviation * points)
        return list(zip(wavelengths_um.tolist(), (weights / weights.sum()).tolist(), strict=True))
