"""Simulated holograms of a made-up sample, with the flaws of a real bench."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.training.batch import SampleOptics, transfers
from unlensed.reconstruction.training.objects import (
    OVERSAMPLING,
    log_uniform,
    texture,
    transmittance,
)

_CPU = torch.device("cpu")
_BARE_SHARE, _FINEST_BARE_PITCH = 0.6, 1.4  # in wavelengths
_CLEAN_SHARE = 0.4


def exposed(exponent: np.ndarray, geometry: SampleOptics, rng: Generator) -> tuple[Tensor, Tensor]:
    """√I at each height, and the field as the pixels can hold it. Both repeat at their edges.

    `exponent` is the absorbance and the phase, `OVERSAMPLING` times finer than the pixels. The
    light is uneven and slightly out of focus, and the pixels add shot noise and a fixed pattern.
    """
    optics, distances_um = geometry
    side, flaws = exponent.shape[-1] // OVERSAMPLING, 0.1 if rng.random() < _CLEAN_SHARE else 1.0
    field = torch.from_numpy(transmittance(exponent))
    # A bare sensor's pixels each add up all the light on them, so fine fringes alias.
    bare = (
        optics.pitch_um > _FINEST_BARE_PITCH * optics.wavelength_um and rng.random() < _BARE_SHARE
    )
    fineness = OVERSAMPLING if bare else 1
    if not bare:
        field = _through_aperture(field, side, optics.wavelength_um / optics.pitch_um, rng)
    for grains_px, depths in (((16, 64), (0.003, 0.06)), ((2, 10), (0.001, 0.025))):
        grain = texture(len(field), fineness * log_uniform(rng, *grains_px), rng)
        field = field * torch.from_numpy(1 + grain * (flaws * log_uniform(rng, *depths)))
    field = field * field.mean().sgn().conj()

    defocus_um = rng.normal(0, 0.25) * flaws * optics.depth_of_field_um
    fine = optics.model_copy(update={"pitch_um": optics.pitch_um / fineness})
    responses = transfers((fine, [z_um + defocus_um for z_um in distances_um]), len(field), _CPU)
    waves = torch.fft.ifft2(torch.fft.fft2(field) * responses)
    intensity = functional.avg_pool2d(waves.real**2 + waves.imag**2, fineness).numpy()
    pattern = texture(side, log_uniform(rng, 1, 8), rng)
    intensity *= 1 + pattern * (flaws * log_uniform(rng, 1e-3, 0.04))
    electrons = log_uniform(rng, 150, 50_000) / intensity.mean()
    noise = rng.standard_normal(intensity.shape, np.float32) * np.float32(0.5 / electrons**0.5)
    amplitudes = torch.from_numpy(np.abs(np.sqrt(intensity.clip(0)) + noise))
    return amplitudes, field.view(side, fineness, side, fineness).mean((1, 3))


def _through_aperture(field: Tensor, side: int, wavelength_px: float, rng: Generator) -> Tensor:
    """On `side` pixels, as far as they and a soft aperture pass it."""
    whole = torch.fft.fft2(field) / OVERSAMPLING**2
    kept = (torch.fft.fftfreq(side) * side).round().long()
    frequency = kept / side
    # The pixels' centres lie between the fine grid's points.
    ramp = torch.exp(1j * torch.pi * frequency * (1 - 1 / OVERSAMPLING))
    squared = frequency[:, None] ** 2 + frequency**2
    cutoff = min(log_uniform(rng, 0.15, 1.0), rng.uniform(0.3, 0.8) / wavelength_px)
    passed = (-((squared / cutoff**2) ** 2)).exp() * ramp[:, None] * ramp
    seen: Tensor = torch.fft.ifft2(whole[kept][:, kept] * passed)
    return seen
