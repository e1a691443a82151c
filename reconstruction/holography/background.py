"""The light that no sample has touched."""

import math
from dataclasses import replace

import torch
from torch.nn import functional

from unlensed.reconstruction.compute import zeros
from unlensed.reconstruction.holography.measurement import Measurement

_DIMMEST = 0.3
_LEAST_CELL_PX, _FRINGES_A_CELL = 128, 6


def with_clear_background(planes: torch.Tensor) -> torch.Tensor:
    """Intensities leave the overall phase open, so the background's is made zero."""
    sample = torch.complex(*planes[:, ::4, ::4])
    mean = sample.mean()
    turn = mean.angle() + (sample * mean.conj()).angle().median()
    cosine, sine = turn.cos(), turn.sin()
    real, imaginary = planes
    turned = zeros(planes.shape, planes.device)
    torch.mul(real, cosine, out=turned[0]).addcmul_(imaginary, sine)
    torch.mul(imaginary, cosine, out=turned[1]).addcmul_(real, -sine)
    return turned


def evenly_lit(measurement: Measurement) -> tuple[Measurement, torch.Tensor]:
    """With the light's amplitude divided out, and that amplitude.

    It is taken over cells so much wider than the first fringe that it does not diffract.
    """
    optics, first = measurement.optics, measurement.planes[0].amplitude
    fringe_um = math.sqrt(optics.medium_wavelength_um * max(measurement.distances_um))
    cell_px = max(_LEAST_CELL_PX, _FRINGES_A_CELL * fringe_um / optics.pitch_um)
    down, across = (max(round(n / cell_px), 1) for n in first.shape)
    level = functional.adaptive_avg_pool2d(first.square()[None, None], (down, across))
    # Bicubic to a finer grid first, as the corners of a bilinear surface would show.
    level = functional.interpolate(level.sqrt_().clamp_(min=_DIMMEST), None, 8, "bicubic")
    light = functional.interpolate(level, first.shape, mode="bilinear")[0, 0]
    planes = (replace(plane, amplitude=plane.amplitude / light) for plane in measurement.planes)
    return replace(measurement, planes=tuple(planes)), light
