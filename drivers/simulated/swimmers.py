"""Dark discs that swim on helices through a chamber, over dirt that stays still."""

import numpy as np
from scipy import fft, special

CHAMBER_UM = 400.0
_RADII_UM, _DIRT_RADIUS_UM, _DARKNESS = (2.0, 3.0, 4.0), 2.5, 0.8
_AREA_PER_SWIMMER_UM2, _HELIX_UM = 25_000, 5.0


class Swimmers:
    """A square patch that repeats, so one that leaves it comes back on the other side.

    Each scatters the light once. Depths count from the chamber's middle, away from the sensor.
    """

    def __init__(self, side_um: float, size: int, speed_um_per_s: float, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        count = max(round(side_um**2 / _AREA_PER_SWIMMER_UM2), 1)
        self._side_um, self._speed_um_per_s = side_um, speed_um_per_s
        self._starts_um = rng.uniform(0, side_um, (count, 2))
        self._paces = rng.uniform(0.7, 1.3, count)
        self._headings, self._turns, self._dives = rng.uniform(0, 2 * np.pi, (3, count))
        self._dirt_um = rng.uniform(0, side_um, (count // 2 + 1, 3))
        self._dirt_um[:, 2] = -CHAMBER_UM / 2
        self._frequency = fft.fftfreq(size, side_um / size)
        radial = np.hypot(self._frequency[:, None], self._frequency).clip(1e-9).astype(np.float32)
        # A disc's spectrum, scaled for the discrete transform.
        self._discs = {
            radius_um: special.j1(2 * np.pi * radius_um * radial)
            * (-_DARKNESS * radius_um * (size / side_um) ** 2 / radial)
            for radius_um in (*_RADII_UM, _DIRT_RADIUS_UM)
        }

    def places_um(self, age_s: float) -> np.ndarray:
        """Each swimmer's (y, x) from the patch's corner, and its depth."""
        swum_um = self._paces * self._speed_um_per_s * age_s
        turn = self._turns + swum_um / (2 * _HELIX_UM)
        ahead = np.stack([np.sin(self._headings), np.cos(self._headings)], 1)
        aside = ahead[:, ::-1] * (1, -1)
        across_um = 0.85 * swum_um[:, None] * ahead + _HELIX_UM * np.sin(turn)[:, None] * aside
        reach_um = CHAMBER_UM / 2 - 2 * _HELIX_UM
        depth_um = reach_um * np.sin(self._dives + 0.25 * swum_um / reach_um)
        return np.column_stack(
            [(self._starts_um + across_um) % self._side_um, depth_um + _HELIX_UM * np.cos(turn)]
        )

    def spectrum(self, medium_wavelength_um: float, age_s: float) -> np.ndarray:
        """Of the wave in the chamber's middle that would look the same from the sensor.

        Over this short way, defocus is taken along y and x apart, which makes the sum over the
        swimmers a product of two matrices. That errs only for rays that slant steeply both ways,
        of which discs this wide scatter little.
        """
        frequency, wavenumber = self._frequency, 1 / medium_wavelength_um
        axial = np.sqrt((wavenumber**2 - frequency**2).clip(0)) - wavenumber
        places_um, kinds = self.places_um(age_s), len(_RADII_UM)
        groups = [places_um[kind::kinds] for kind in range(kinds)]
        spectrum = np.zeros((len(frequency),) * 2, np.complex64)
        spectrum[0, 0] = spectrum.size
        for disc, group in zip(self._discs.values(), [*groups, self._dirt_um], strict=True):
            on_grid_um = group[:, :2] - self._side_um / len(frequency) / 2
            turns = group[:, 2:] * axial - on_grid_um.T[..., None] * frequency
            down, across = np.exp(2j * np.pi * turns).astype(np.complex64)
            waves = down.T @ across
            waves *= disc
            spectrum += waves
        return spectrum
