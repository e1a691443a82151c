"""Three colours at one height, fitted together to remove what is left of their twin images.

A sample is made of few materials, so its three absorbances and three phases vary together. Twins
do not, as each colour's has fringes of its own. So total variation is weak along the principal
components of those six, and strong across them. Unlike one field for all wavelengths, this lets a
stain absorb each colour in its own way.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core.spectral import phasor
from unlensed.reconstruction.core.tiling import spans
from unlensed.reconstruction.core.total_variation import TotalVariation
from unlensed.reconstruction.holography.dispersion import unwrapped
from unlensed.reconstruction.holography.forward_model import ForwardModel, layout
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.tiles import BLEND_PX, shares
from unlensed.reconstruction.result import Monitor, pauses

# Set on simulated stained, clear, thick and opaque samples at 800 µm.
_ROUNDS, _MOMENTUM = (15, 25), 0.9
_LEADING_SHARE, _MOST_RATIO = 0.15, 30
_DARKEST, _DIM = 0.05, 0.25  # an amplitude; an intensity
_TILE_PX = 1536


def fitted_together(
    fields: Tensor,
    colours: Sequence[Measurement],
    offsets_px: Sequence[tuple[float, float]],
    weight: float,
    monitor: Monitor,
) -> Tensor:
    """From registered fields of (2, colour, y, x), whose frames lie so far down and right."""
    shape, red = colours[0].shape, colours[0]
    margin = red.optics.margin_px(red.distances_um[0], max(shape))
    cuts = (np.linspace(0, n, math.ceil(n / _TILE_PX) + 1).astype(int).tolist() for n in shape)
    tiles = list(product(*(spans(each, margin, overlap=BLEND_PX, align=2) for each in cuts)))
    pause = pauses(monitor, len(tiles) * len(colours) * sum(_ROUNDS))
    joined = torch.zeros_like(fields)
    for down, across in tiles:
        parts = [
            _shifted(each.cut(down.seen, across.seen), offset)
            for each, offset in zip(colours, offsets_px, strict=True)
        ]
        fitted = _fitted(fields[..., down.seen, across.seen], parts, weight, pause)
        kept = fitted[..., down.within_seen(down.kept), across.within_seen(across.kept)]
        rows, columns = (
            shares(span, n, 1, fields.device) for span, n in zip((down, across), shape, strict=True)
        )
        joined[..., down.kept, across.kept] += kept * rows[:, None] * columns
    return joined


def _shifted(measurement: Measurement, offset_px: tuple[float, float]) -> Measurement:
    shift_um = tuple(each * measurement.optics.pitch_um for each in offset_px)
    return replace(
        measurement, planes=tuple(x.moved(shift_um=shift_um) for x in measurement.planes)
    )


def _fitted(
    fields: Tensor, colours: Sequence[Measurement], weight: float, pause: Callable[[], None]
) -> Tensor:
    """FISTA on the logarithms of the fields, in which materials add."""
    grid, (top, left) = max(map(layout, colours))
    models = [ForwardModel(each, grid, (top, left), pause, raw=True) for each in colours]
    x = _logarithms(fields, [each.optics.wavelength_um for each in colours])
    usual = x[:, ::4, ::4].flatten(1).median(1).values[:, None, None]
    margins = left, grid[1] - x.shape[2] - left, top, grid[0] - x.shape[1] - top
    x = functional.pad(x - usual, margins) + usual
    ahead, done = x.clone(), 0
    for count in _ROUNDS:
        basis, ratios = _components(models[0].crop(x))
        regularisers = [TotalVariation(x[:1], weight * _LEADING_SHARE * each) for each in ratios]
        for _ in range(count):
            for model, logarithm, phase in zip(models, *ahead.chunk(2), strict=True):
                _descend_(model, logarithm, phase)
            components = (basis.T @ ahead.flatten(1)).view_as(x)
            for regulariser, component in zip(regularisers, components, strict=True):
                regulariser.apply_(component[None])
            ahead, done = (basis @ components.flatten(1)).view_as(x), done + 1
            x, ahead = ahead, x.lerp_(ahead, 1 + _MOMENTUM * (done > 2))
    logarithms, phases = models[0].crop(x).chunk(2)
    return torch.stack([phases.cos(), phases.sin()]) * logarithms.exp()


def _logarithms(fields: Tensor, wavelengths_um: Sequence[float]) -> Tensor:
    """Of the amplitudes, and then the phases, whose whole turns are those of the longest wave."""
    complex_fields = torch.complex(*fields)
    red = unwrapped(complex_fields[0])
    expected = torch.stack([red * (wavelengths_um[0] / each) for each in wavelengths_um])
    phases = expected + (complex_fields * phasor(-expected)).angle()
    return torch.cat([complex_fields.abs().clamp_(min=_DARKEST).log_(), phases])


def _components(x: Tensor) -> tuple[Tensor, list[float]]:
    """The principal ones of its edges, as columns, and how many times weaker each is than the most.

    Dark places count for little, as their phase is noise.
    """
    binned = functional.avg_pool2d(x, 2)
    light = binned[: len(x) // 2].mean(0).mul_(2).exp_()
    down, across = binned.diff(dim=1) * light[1:], binned.diff(dim=2) * light[:, 1:]
    edges = torch.cat([down.flatten(1), across.flatten(1)], 1)
    powers, basis = torch.linalg.eigh((edges @ edges.T).cpu())
    ratios = (powers.max().clamp(min=1e-20) / powers.clamp(min=1e-20)).sqrt()
    return basis.to(x.device), ratios.clamp(max=_MOST_RATIO).tolist()


def _descend_(model: ForwardModel, logarithm: Tensor, phase: Tensor) -> None:
    amplitude = logarithm.exp()
    field = torch.stack([phase.cos(), phase.sin()]).mul_(amplitude)
    model.descend_(step := field.clone())
    step.sub_(field).div_(amplitude.square_().clamp_(min=_DIM))
    logarithm.addcmul_(field[0], step[0]).addcmul_(field[1], step[1])
    phase.addcmul_(field[0], step[1]).addcmul_(field[1], step[0], value=-1)
