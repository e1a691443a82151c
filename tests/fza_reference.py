"""FZA frames from the simulated bench's optics, which share no code with the solvers."""

from functools import cache

import cv2
import numpy as np
from skimage import data

from unlensed.drivers.simulated.zone_plates import WAVELENGTHS_UM, Mask
from unlensed.reconstruction import Plate, Shadows

PITCH_UM, BIN, SIDE_PX, OBJECT_PX = 7.0, 2, 256, 144
PLATE = Plate(
    r1_um=250,
    gap_um=2000,
    distance_um=200_000,
    phases_deg=(0, 90),
    aperture_um=2600,
    object_size_um=100_800,
)
OPTIONS = [
    "--r1",
    "0.25mm",
    "--gap",
    "2mm",
    "--distance",
    "20cm",
    "--aperture",
    "2.6mm",
    "--object-size",
    "100.8mm",
    "--pitch",
    "7um",
    "--bin",
    "2",
]


@cache
def scene():
    """A photograph that the prior has not seen, as (colour, y, x)."""
    picture = cv2.resize(
        data.stereo_motorcycle()[0][100:460, 200:560],
        (OBJECT_PX,) * 2,
        interpolation=cv2.INTER_AREA,
    )
    return picture.transpose(2, 0, 1) / 255


@cache
def light(phase_deg, shift_px=(0, 0), r1_um=PLATE.r1_um, distance_um=PLATE.distance_um):
    axis = [(SIDE_PX - 1) / 2 + shift for shift in shift_px[::-1]]
    mask = Mask(
        SIDE_PX, PITCH_UM, [(*axis, phase_deg)], r1_um, PLATE.aperture_um, PLATE.gap_um, distance_um
    )
    return np.dstack([mask.light(*each) for each in zip(scene(), WAVELENGTHS_UM, strict=True)])


def shoot(phases=(0, 90), electrons=40_000, shifts_px=None, **truth):
    rng = np.random.default_rng(0)
    frames = [
        rng.poisson(electrons * light(phase, shift, **truth)).astype(np.float32)
        for phase, shift in zip(phases, shifts_px or [(0, 0)] * len(phases), strict=True)
    ]
    return Shadows(frames, PITCH_UM, PLATE.model_copy(update={"phases_deg": tuple(phases)}), BIN)


def psnr(pixels, truth=None):
    """On the centred object, after one gain."""
    truth = (
        scene().reshape(3, OBJECT_PX // BIN, BIN, -1, BIN).mean((2, 4)) if truth is None else truth
    )
    top, left = ((n - lit) // 2 for n, lit in zip(pixels.shape[1:], truth.shape[1:], strict=True))
    part = pixels[:, top : top + truth.shape[1], left : left + truth.shape[2]]
    truth = truth.mean(0, keepdims=True) if len(part) == 1 else truth
    return -10 * np.log10(np.mean((part * (part * truth).sum() / (part**2).sum() - truth) ** 2))
