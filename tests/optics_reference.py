"""Double-precision optics in NumPy that share no code with the product."""

import numpy as np
from scipy import fft, ndimage

from unlensed.reconstruction import Holograms, Optics

WAVELENGTH_UM, PITCH_UM = 0.532, 1.34
OPTICS = Optics(wavelength_um=WAVELENGTH_UM, pitch_um=PITCH_UM)


def propagate(field, z_um, wavelength_um=WAVELENGTH_UM, pitch_um=PITCH_UM, shift_px=(0, 0)):
    """Periodic, without the carrier, and with evanescent waves removed."""
    fy, fx = np.meshgrid(
        *(fft.fftfreq(n, pitch_um) for n in field.shape), indexing="ij", sparse=True
    )
    axial = 1 / wavelength_um**2 - fy**2 - fx**2
    turns = z_um * (np.sqrt(np.abs(axial)) - 1 / wavelength_um)
    turns = turns - pitch_um * (fy * shift_px[0] + fx * shift_px[1])
    return fft.ifft2(
        fft.fft2(np.asarray(field, complex)) * np.exp(2j * np.pi * turns) * (axial > 0)
    )


def sample(kind, side, seed=0):
    """A field on half-size pixels."""
    rng, n = np.random.default_rng(seed), 2 * side

    def blobs(per_megapixel, radii, profile):
        total = np.zeros((n, n))
        for _ in range(max(round(per_megapixel * n * n / 1e6), 1)):
            radius = rng.uniform(*radii)
            y, x = ((np.arange(n) - rng.uniform(0, n)) / radius for _ in range(2))
            rows, columns = np.flatnonzero(abs(y) < 1), np.flatnonzero(abs(x) < 1)
            total[np.ix_(rows, columns)] += profile(
                (1 - y[rows, None] ** 2 - x[columns] ** 2).clip(0)
            )
        return total

    def texture(blur):
        noise = ndimage.gaussian_filter(rng.standard_normal((n, n)), blur)
        return noise / noise.std()

    return {
        "blank": lambda: np.ones((n, n), complex),
        "sparse": lambda: np.exp(-2 * blobs(12, (4, 9), np.sign) + 0j),
        "cells": lambda: np.exp(1j * blobs(50, (7, 14), np.sqrt)),
        "soft cells": lambda: np.exp(1.5j * blobs(40, (10, 20), lambda depth: depth**1.5)),
        "dense": lambda: np.exp((-0.3 + 0.8j) * blobs(900, (5, 8), np.sqrt)),
        "tissue": lambda: np.exp((-0.45 + 1.1j) * (texture(14) > -0.2) * (1 + 0.35 * texture(2.5))),
    }[kind]()


def record(kind, distances_um, side=256, shifts_px=None, electrons=4000, seed=0):
    """Noisy holograms of the middle of a larger sample, and the true field there."""
    whole = side + 128
    field, rng = sample(kind, whole, seed), np.random.default_rng(seed)

    def on_sensor(fine):
        return fine.reshape(whole, 2, whole, 2).mean((1, 3))[64:-64, 64:-64]

    shifts = np.zeros((len(distances_um), 2)) if shifts_px is None else 2 * np.array(shifts_px)
    waves = (
        propagate(field, z, pitch_um=PITCH_UM / 2, shift_px=s)
        for z, s in zip(distances_um, shifts, strict=True)
    )
    frames = [
        rng.poisson(electrons * on_sensor(abs(wave) ** 2)).astype(np.uint16) for wave in waves
    ]
    return Holograms(frames, list(distances_um), OPTICS), on_sensor(field)


def field_of(result):
    return result.amplitude * np.exp(1j * result.phase)


def psnr(field, truth, edge=40):
    """Of the complex field away from its edges, after one complex gain."""
    field, truth = field[edge:-edge, edge:-edge], truth[edge:-edge, edge:-edge]
    gain = np.vdot(field, truth) / np.vdot(field, field)
    return -10 * np.log10(np.mean(abs(gain * field - truth) ** 2))
