"""Movies of swimmers whose places are known, in NumPy, with no code of the product's."""

from functools import cache

import numpy as np
from scipy import fft
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from tests.optics_reference import PITCH_UM, WAVELENGTH_UM

_MARGIN_PX = 48


def disc(radius_um):
    return lambda y, x: -0.8 * ((radius_um - np.hypot(y, x)) / 0.67 + 0.5).clip(0, 1)


def dome(radius_um, phase):
    return lambda y, x: np.exp(1j * phase * np.sqrt((1 - (y**2 + x**2) / radius_um**2).clip(0))) - 1


def rod(length_um, width_um):
    return lambda y, x: (
        0.4j * np.exp(-(((y + x) / length_um) ** 4) * 4 - 2 * ((y - x) / width_um) ** 2)
    )


def helices(count, frames, side, range_um, seed=0):
    """As (frame, swimmer, x y z), in µm from the first pixel's centre."""
    rng, times, width_um = np.random.default_rng(seed), np.arange(frames)[:, None], side * PITCH_UM
    starts = rng.uniform(
        [0.2 * width_um] * 2 + [range_um[0]], [0.8 * width_um] * 2 + [range_um[1]], (count, 3)
    )
    turns, headings = rng.uniform(0, 7, count) + 0.3 * times, rng.uniform(0, 7, count)
    ahead = 2.5 * np.stack([np.cos(headings), np.sin(headings), np.cos(3 * headings)], 1)
    around = 4 * np.stack([np.sin(turns), np.cos(turns), np.sin(turns + 1)], 2)
    return starts + around + (times[..., None] - frames / 2) * ahead


def filmed(places_um, shapes, side=128, dirt=3, seed=0):
    """Noisy frames under uneven light, with dirt that stays still. Each thing scatters once."""
    rng, size, step_um = np.random.default_rng(seed), 2 * (side + 2 * _MARGIN_PX), PITCH_UM / 2
    f, along_um = fft.fftfreq(size, step_um), fft.fftfreq(size, 1 / size) * step_um
    squared = f[:, None] ** 2 + f**2
    lag = (2 * np.pi * (np.sqrt((WAVELENGTH_UM**-2 - squared).clip(0)) - 1 / WAVELENGTH_UM)).astype(
        "f4"
    )
    slope = (WAVELENGTH_UM * np.sqrt(squared)).astype("f4")

    @cache
    def spectrum(shape):
        return fft.fft2(shape(along_um[:, None], along_um)).astype("c8")

    def wave(shape, place_um):
        x_um, y_um, z_um = place_um.tolist()
        down, across = (
            np.exp(-2j * np.pi * f * (at + (2 * _MARGIN_PX + 0.5) * step_um)).astype("c8")
            for at in (y_um, x_um)
        )
        kept = (4 - 8 * slope * z_um / (size * step_um)).clip(
            0, 1
        )  # steeper rays would wrap around
        return (
            spectrum(shape)
            * kept
            * (np.cos(lag * z_um) + 1j * np.sin(lag * z_um))
            * down[:, None]
            * across
        )

    speck = disc(3)
    still = sum(
        wave(speck, rng.uniform([0, 0, 150], [side * PITCH_UM] * 2 + [200])) for _ in range(dirt)
    )
    beam, frames = np.linspace(3000, 4500, side), []
    for now in places_um:
        light = abs(1 + fft.ifft2(still + sum(map(wave, shapes, now)))) ** 2
        light = light.reshape(size // 2, 2, -1, 2).mean((1, 3))[
            _MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX
        ]
        frames.append(rng.poisson(light * beam * rng.uniform(0.95, 1.05)))
    return np.array(frames, np.uint16)


def errors_um(found, truth):
    """Of each swimmer. It fails unless there are as many as there should be."""
    assert len(found) == len(truth)
    ours, theirs = linear_sum_assignment(cdist(found[:, :3] * (1, 1, 0.1), truth * (1, 1, 0.1)))
    return found[ours, :3] - truth[theirs]
