"""A section of tissue, stained as by haematoxylin and eosin."""

from functools import lru_cache

import numpy as np

from unlensed.drivers.simulated.samples import add_dome

_CELL_SPACING_UM, _PATH_UM = 30.0, 0.04
# What each stain takes from the amplitude, as a logarithm, at these wavelengths.
_WAVELENGTHS_UM = 0.40, 0.45, 0.52, 0.58, 0.64, 0.70
_EOSIN = 0.05, 0.12, 0.45, 0.10, 0.03, 0.02
_HAEMATOXYLIN = 0.25, 0.30, 0.65, 0.80, 0.55, 0.25


def stained_slide(size: int, pitch_um: float, wavelength_um: float) -> np.ndarray:
    """Pink cells with violet nuclei, in islands on clear glass."""
    bodies, nuclei = _thickness(size, pitch_um)
    pink, violet = (
        float(np.interp(wavelength_um, _WAVELENGTHS_UM, stain)) for stain in (_EOSIN, _HAEMATOXYLIN)
    )
    delay = 2j * np.pi * _PATH_UM / wavelength_um
    return np.asarray(np.exp((delay - pink) * bodies + (delay - violet) * nuclei), np.complex64)


@lru_cache(maxsize=1)
def _thickness(size: int, pitch_um: float) -> tuple[np.ndarray, np.ndarray]:
    rng, count = np.random.default_rng(1876), round(size * pitch_um / _CELL_SPACING_UM)
    bodies, nuclei = np.zeros((2, size, size), np.float32)
    for row, column in np.ndindex(count, count):
        turns = 2 * np.pi * np.array([row, column]) / count
        if np.sin(3 * turns[0] + 1) + np.sin(4 * turns[1]) + rng.normal(0, 0.5) > -0.3:
            place = (np.array([row, column]) + rng.uniform(0.3, 0.7, 2)) * size / count
            add_dome(bodies, place, rng.uniform(10, 16) / pitch_um)
            add_dome(nuclei, place + rng.uniform(-3, 3, 2) / pitch_um, rng.uniform(3, 5) / pitch_um)
    return bodies, nuclei
