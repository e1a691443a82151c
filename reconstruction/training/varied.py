"""Endless simulated holograms to train on, across samples, geometries, noise and uneven light."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.training.ahead import BatchLoss
from unlensed.reconstruction.training.batch import Batch, SampleOptics, middle, transfers
from unlensed.reconstruction.training.cultures import culture
from unlensed.reconstruction.training.exposure import exposed
from unlensed.reconstruction.training.losses import labelled_loss
from unlensed.reconstruction.training.objects import (
    OVERSAMPLING,
    dust,
    log_uniform,
    section,
    specimen,
)

_SIDE_PX = 96
# Most batches repeat at their edges, and so stand for the inside of a large frame. The rest have a
# smaller sensor in a larger world, and stand for its rim.
_RIM_SHARE, _RIM_SENSOR_PX, _RIM_GRID_PX = 0.2, 80, 128
_WAVELENGTHS_PX, _FRESNEL_PX = (0.005, 2.0), (4.0, 30_000.0)
# Living cells mostly lie on a bare sensor. Pixels finer than this mostly look at slides.
_FINE_PIXELS, _CULTURE_SHARES, _SECTION_SHARE = 0.7, (0.5, 0.12), 0.3


class VariedSimulations:
    def __init__(self) -> None:
        self.coverage = {"wavelength_px": _WAVELENGTHS_PX, "fresnel_px": _FRESNEL_PX}
        self.provenance: dict[str, Any] = {"data": "varied simulations"}

    def loss(self, network: nn.Module, count: int, rng: Generator, device: torch.device) -> Tensor:
        return self.simulated(count, rng)(network, device)

    def simulated(self, count: int, rng: Generator) -> BatchLoss:
        return partial(_loss, varied_batch(count, rng), rng)


def _loss(batch: Batch, rng: Generator, network: nn.Module, device: torch.device) -> Tensor:
    return labelled_loss(network, batch.to(device), rng)


def varied_batch(count: int, rng: Generator) -> Batch:
    sensor, grid = (_RIM_SENSOR_PX, _RIM_GRID_PX) if rng.random() < _RIM_SHARE else (_SIDE_PX,) * 2
    heights = int(rng.choice((1, 2, 3, 6), p=(0.8, 0.1, 0.06, 0.04)))
    geometries = [_geometry(heights, rng) for _ in range(count)]
    window = (..., *middle((grid, grid), (sensor, sensor)))
    amplitudes, labels = [], []
    for geometry in geometries:
        exponent = _sample(grid * OVERSAMPLING, geometry, rng)
        amplitude, field = (each[window] for each in exposed(exponent, geometry, rng))
        level = amplitude.square().mean().sqrt()
        amplitudes.append(amplitude / level)
        labels.append(torch.stack([field.real, field.imag]) / level)
    return Batch(
        torch.stack(amplitudes),
        torch.stack([transfers(geometry, grid, torch.device("cpu")) for geometry in geometries]),
        geometries,
        torch.stack(labels),
    )


def _geometry(heights: int, rng: Generator) -> SampleOptics:
    """With a pitch of 1 µm, as only ratios matter."""
    wavelength = log_uniform(rng, *_WAVELENGTHS_PX) if rng.random() < 0.3 else _usual(rng)
    fresnel = log_uniform(rng, *(_FRESNEL_PX if rng.random() < 0.3 else (20, 1500)))
    offsets = np.arange(heights) * log_uniform(rng, 1, max(fresnel / 3, 10))
    return Optics(wavelength_um=wavelength, pitch_um=1), ((fresnel + offsets) / wavelength).tolist()


def _usual(rng: Generator) -> float:
    """In pixels: on a bare sensor, or behind a lens."""
    return rng.uniform(*((0.08, _FINE_PIXELS) if rng.random() < 0.5 else (_FINE_PIXELS, 2)))


def _sample(side: int, geometry: SampleOptics, rng: Generator) -> np.ndarray:
    """The absorbance and the phase. Phase much wider than a fringe is another network's."""
    if rng.random() > _CULTURE_SHARES[geometry[0].wavelength_um > _FINE_PIXELS]:
        return (section if rng.random() < _SECTION_SHARE else specimen)(side, rng)
    fringe_px = OVERSAMPLING * geometry[0].fresnel_px(geometry[1][0]) ** 0.5
    exponent = culture(side, log_uniform(rng, 4, min(max(1.8 * fringe_px, 8), 44)), rng)
    if rng.random() < 0.25:
        exponent[0] += dust(side, rng)
    return exponent
