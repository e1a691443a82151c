"""Lessons from endless simulated holograms, across samples, geometries, noise and uneven light."""

from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.training.batch import Batch, Geometry, middle, transfers
from unlensed.reconstruction.training.losses import labelled_loss
from unlensed.reconstruction.training.objects import (
    OVERSAMPLING,
    log_uniform,
    texture,
    transmittance,
)

_SIDE_PX = 96
# Most batches repeat at their edges, and so stand for the inside of a large frame. The rest have a
# smaller sensor in a larger world, and stand for its rim.
_RIM_SHARE, _RIM_SENSOR_PX, _RIM_GRID_PX = 0.2, 80, 128
_WAVELENGTHS_PX, _FRESNEL_PX = (0.005, 2.0), (4.0, 30_000.0)
_CPU = torch.device("cpu")


class VariedSimulations:
    def __init__(self) -> None:
        self.coverage = {"wavelength_px": _WAVELENGTHS_PX, "fresnel_px": _FRESNEL_PX}
        self.provenance: dict[str, Any] = {"data": "varied simulations"}

    def loss(self, network: nn.Module, count: int, rng: Generator, device: torch.device) -> Tensor:
        return labelled_loss(network, varied_batch(count, rng, device), rng)


def varied_batch(count: int, rng: Generator, device: torch.device) -> Batch:
    sensor, grid = (_RIM_SENSOR_PX, _RIM_GRID_PX) if rng.random() < _RIM_SHARE else (_SIDE_PX,) * 2
    heights = int(rng.choice((1, 2, 3, 6), p=(0.8, 0.1, 0.06, 0.04)))
    geometries = [_geometry(heights, rng) for _ in range(count)]
    window = (..., *middle((grid, grid), (sensor, sensor)))
    amplitudes, labels = [], []
    for geometry in geometries:
        spectrum = _spectrum(grid, geometry[0], rng)
        amplitude = _exposed(spectrum, geometry, rng)[window]
        level = amplitude.square().mean().sqrt()
        field = torch.fft.ifft2(spectrum)[window]
        amplitudes.append(amplitude / level)
        labels.append(torch.stack([field.real, field.imag]) / level)
    return Batch(
        torch.stack(amplitudes).to(device),
        torch.stack([transfers(geometry, grid, device) for geometry in geometries]),
        geometries,
        torch.stack(labels).to(device),
    )


def _geometry(heights: int, rng: Generator) -> Geometry:
    """With a pitch of 1 µm, as only ratios matter."""
    wavelength = log_uniform(rng, *_WAVELENGTHS_PX) if rng.random() < 0.3 else rng.uniform(0.05, 2)
    fresnel = log_uniform(rng, *(_FRESNEL_PX if rng.random() < 0.3 else (30, 2000)))
    offsets = np.arange(heights) * log_uniform(rng, 1, max(fresnel / 3, 10))
    return Optics(wavelength_um=wavelength, pitch_um=1), ((fresnel + offsets) / wavelength).tolist()


def _spectrum(side: int, optics: Optics, rng: Generator) -> Tensor:
    """Of a sample in uneven light, as far as the pixels and an aperture pass it."""
    whole = torch.fft.fft2(torch.from_numpy(transmittance(side, rng))) / OVERSAMPLING**2
    kept = (torch.fft.fftfreq(side) * side).round().long()
    squared = (kept[:, None] ** 2 + kept**2) / side**2
    cutoff = min(log_uniform(rng, 0.15, 1.0), rng.uniform(0.3, 0.8) / optics.wavelength_um)
    field = torch.fft.ifft2(whole[kept][:, kept] * (-((squared / cutoff**2) ** 2)).exp())
    light = 1 + texture(side, log_uniform(rng, 16, 64), rng) * log_uniform(rng, 0.003, 0.06)
    light += texture(side, log_uniform(rng, 2, 10), rng) * log_uniform(rng, 0.001, 0.025)
    spectrum: Tensor = torch.fft.fft2(field * torch.from_numpy(light))
    return spectrum * spectrum[0, 0].sgn().conj()


def _exposed(spectrum: Tensor, geometry: Geometry, rng: Generator) -> Tensor:
    """√I at each height, slightly out of focus, with shot noise and a fixed pattern."""
    optics, distances_um = geometry
    defocus_um = rng.normal(0, 0.25) * optics.depth_of_field_um
    missed = optics, [distance_um + defocus_um for distance_um in distances_um]
    waves = torch.fft.ifft2(spectrum * transfers(missed, len(spectrum), _CPU))
    intensity = (waves.real**2 + waves.imag**2).numpy()
    intensity *= 1 + texture(len(spectrum), log_uniform(rng, 1, 8), rng) * log_uniform(
        rng, 1e-3, 0.04
    )
    electrons = log_uniform(rng, 150, 50_000) / intensity.mean()
    noise = rng.standard_normal(intensity.shape, np.float32) * np.float32(0.5 / electrons**0.5)
    return torch.from_numpy(np.abs(np.sqrt(intensity.clip(0)) + noise))
