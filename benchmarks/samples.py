"""Simulated frames for the benchmarks. Needs neither Qt nor a driver's package."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from benchmarks.timing import DISTANCE_UM, PITCH_UM, WAVELENGTH_UM
from unlensed.drivers.device import Surroundings
from unlensed.drivers.simulated.optics import Specimen
from unlensed.drivers.simulated.zone_plates import WAVELENGTHS_UM, Mask, colour_chart
from unlensed.reconstruction import Holograms, Optics, Plate, Shadows

FZA_BIN, FZA_PITCH_UM, OBJECT_SHARE = 4, 3.5, 142 / 256


def holograms(shape: tuple[int, int], heights: int = 1, sample: str = "cells") -> Holograms:
    """Of a repeating sample, 10 µm apart, with shot noise at 4,000 electrons."""
    distances_um, frames = [DISTANCE_UM + 10 * k for k in range(heights)], []
    for patch in _patches(sample, tuple(distances_um)):
        more = [(0, max(n - len(patch), 0)) for n in shape]
        frames.append(np.pad(patch, more, "wrap")[: shape[0], : shape[1]].copy())
    return Holograms(frames, distances_um, Optics(wavelength_um=WAVELENGTH_UM, pitch_um=PITCH_UM))


@cache
def _patches(sample: str, distances_um: tuple[float, ...]) -> list[np.ndarray]:
    scene = Specimen(sample, Surroundings(WAVELENGTH_UM, PITCH_UM, 1, float))
    rng = np.random.default_rng(0)
    return [rng.poisson(4000 * scene.intensity(z, (0, 0))).astype(np.uint16) for z in distances_um]


def shadows(
    side: int = 256,
    picture: np.ndarray | None = None,
    phases: Sequence[float] = (0, 90),
    fill: float = 0.8,
) -> tuple[Shadows, np.ndarray]:
    """Twelve-bit frames that bin to `side`, and the binned truth as (colour, y, x).

    At 256 it is the published geometry. The brightest pixel holds `fill` of 20,000 electrons, and
    the solver is not told that r1 is 0.1 % large and the plate half a pixel off centre.
    """
    scale, lit = side / 256, 2 * round(OBJECT_SHARE * side / 2) + side % 2
    plate = Plate(
        r1_um=400 * scale**0.5,
        gap_um=3000,
        distance_um=300_000,
        phases_deg=tuple(phases),
        aperture_um=5000 * scale,
        object_size_um=100 * lit * FZA_BIN * FZA_PITCH_UM,
    )
    fine, middle = lit * FZA_BIN, (side * FZA_BIN - 1) / 2
    scene = cv2.resize(
        colour_chart(600) if picture is None else picture,
        (fine, fine),
        interpolation=cv2.INTER_CUBIC,
    ).clip(0, 1)
    masks = (
        Mask(
            side * FZA_BIN,
            FZA_PITCH_UM,
            [(middle - 0.4, middle + 0.3, phase)],
            1.001 * plate.r1_um,
            5000 * scale,
            3000,
            3e5,
        )
        for phase in phases
    )
    light = np.array(
        [
            np.dstack([mask.light(scene[..., c], WAVELENGTHS_UM[c]) for c in range(3)])
            for mask in masks
        ]
    )
    rng = np.random.default_rng(0)
    electrons = rng.poisson(light * (fill * 20_000 / light.max())) + rng.normal(0, 2, light.shape)
    frames = (64 + 0.2 * electrons).round().astype(np.uint16)
    truth = scene.reshape(lit, FZA_BIN, lit, FZA_BIN, 3).mean((1, 3)).transpose(2, 0, 1)
    return Shadows(list(frames), FZA_PITCH_UM, plate, FZA_BIN, 64), truth
