"""The light that no sample has touched."""

import math
from dataclasses import replace

import torch
from torch.nn import functional

from unlensed.reconstruction.core.compute import zeros
from unlensed.reconstruction.holography.measurement import Measurement

_DIMMEST, _SHADOW = 0.3, 0.25
_LEAST_CELL_PX, _FRINGES_A_CELL, _BLOCKS_A_CELL = 128, 14, 32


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
    """With the light's amplitude divided out of the frames, in place, and that amplitude.

    It is a Gaussian beam, times what is left in cells so much wider than the first fringe that it
    does not diffract.
    """
    optics, first = measurement.optics, measurement.planes[0].amplitude
    fringe_um = math.sqrt(optics.medium_wavelength_um * max(map(abs, measurement.distances_um)))
    cell_px = max(_LEAST_CELL_PX, _FRINGES_A_CELL * fringe_um / optics.pitch_um)
    cells = [max(round(n / cell_px), 1) for n in first.shape]
    blocks = [min(_BLOCKS_A_CELL * count, n) for count, n in zip(cells, first.shape, strict=True)]
    level = functional.adaptive_avg_pool2d(first.square()[None, None], (blocks[0], blocks[1]))
    # A wide shadow says nothing of the light, so the typical level stands in.
    typical = level.median()
    shadows = functional.avg_pool2d(level, 3, 1, 1, count_include_pad=False) < _SHADOW * typical
    level = torch.lerp(level, typical, functional.max_pool2d(shadows.float(), 3, 1, 1))
    beam = torch.ones_like(level)
    if min(first.shape) >= cell_px:
        beam = _gaussian_beam(level[0, 0])[None, None]
    rest = functional.adaptive_avg_pool2d(level / beam, (cells[0], cells[1]))
    # Bicubic to a finer grid first, as the corners of a bilinear surface would show.
    level = beam * functional.interpolate(rest, blocks, mode="bicubic")
    level = level.clamp_(min=_DIMMEST**2).sqrt_()
    light = functional.interpolate(level, first.shape, mode="bilinear")[0, 0]
    measurement.divide_by_light_(light)
    return replace(measurement, sensed=None), light


def _gaussian_beam(intensity: torch.Tensor) -> torch.Tensor:
    """The one whose logarithm fits best."""
    y, x = (torch.linspace(-1, 1, n, device=intensity.device) for n in intensity.shape)
    y, x = torch.broadcast_tensors(y[:, None], x)
    terms = torch.stack([torch.ones_like(x), y, x, y * y, y * x, x * x]).flatten(1)
    logarithm = intensity.clamp(min=_DIMMEST**2).log().flatten()
    sizes = torch.linalg.solve_ex(terms @ terms.T, terms @ logarithm).result
    beam: torch.Tensor = (sizes @ terms).exp().view_as(intensity)
    return beam
