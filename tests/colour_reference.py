"""A stained sample under red, green and blue light, by optics apart from the product's."""

from functools import cache

import numpy as np
from scipy import ndimage

from tests.optics_reference import PITCH_UM, propagate
from unlensed.reconstruction import ColourHolograms, Optics

COLOURS_UM = 0.638, 0.52, 0.45
OPTICS = Optics(wavelength_um=0.52, pitch_um=PITCH_UM)
CROSSTALK = 1, 0.15, 0.04, 0.2, 1, 0.3, 0.05, 0.35, 1
LEVELS = np.array([2400, 4000, 1500])  # electrons under each light
_PINK, _VIOLET, _PATH_UM, _MARGIN = (0.03, 0.5, 0.12), (0.6, 0.7, 0.3), 0.05, 32


@cache
def stained(distances_um, side=96, offsets_px=((0, 0),) * 3, stain=1.0, wash=0.0, seed=0):
    """Noisy RGB frames, and the true fields as (colour, y, x). `wash` stains the glass too."""
    rng, whole = np.random.default_rng(seed), side + 2 * _MARGIN
    y, x = np.mgrid[: 2 * whole, : 2 * whole] / 2
    bodies, nuclei = np.zeros((2, *y.shape))
    for down, right in rng.uniform(0, whole, (whole**2 // 900, 2)):
        apart = np.hypot(y - down, x - right)
        bodies = np.maximum(bodies, np.sqrt((1 - (apart / rng.uniform(6, 9)) ** 2).clip(0)))
        nuclei = np.maximum(nuclei, np.sqrt((1 - (apart / 3) ** 2).clip(0)))
    bodies, nuclei = (ndimage.gaussian_filter(each, 1) for each in (bodies, nuclei))

    def on_sensor(fine):
        return fine.reshape(whole, 2, whole, 2).mean((1, 3))[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]

    light, truth = [], []
    for k, wavelength_um in enumerate(COLOURS_UM):
        absorbed = stain * (_PINK[k] * (bodies + wash) + _VIOLET[k] * nuclei)
        field = np.exp(2j * np.pi * _PATH_UM / wavelength_um * (bodies + nuclei) - absorbed)
        shift = 2 * np.array(offsets_px[k])
        waves = (propagate(field, z, wavelength_um, PITCH_UM / 2, shift) for z in distances_um)
        light.append([on_sensor(abs(wave) ** 2) for wave in waves])
        truth.append(on_sensor(field))
    frames = rng.poisson(np.moveaxis(light, 0, -1) * LEVELS).astype(np.uint16)
    return list(frames), np.array(truth)


def holograms(frames, distances_um, **more):
    return ColourHolograms(frames, distances_um, OPTICS, colours_um=COLOURS_UM, **more)


def mixed(frame):
    """As a colour sensor's filters pass it."""
    return (frame @ np.reshape(CROSSTALK, (3, 3)).T).round().astype(np.uint16)


def mosaic(frame, bayer="RGGB"):
    pixels = np.empty(frame.shape[:2], frame.dtype)
    for site, letter in enumerate(bayer):
        place = np.s_[site // 2 :: 2, site % 2 :: 2]
        pixels[place] = frame[place][..., "RGB".index(letter)]
    return pixels


def error(found, truth, edge=16):
    """The root mean square, away from the edges."""
    return float(np.sqrt(np.mean(abs(found - truth)[..., edge:-edge, edge:-edge] ** 2)))
