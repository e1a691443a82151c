"""Laying the colours' fields on one another, as lights that stand apart cast shadows apart."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.spectral import tapered_spectrum

_SIDE_PX, _LOCAL_PX = 768, 2
_BAND = 0.15  # cycles a frame's pixel: edges, but not the noise nor a mosaic's aliases
# Noise alone peaks at about 4 times the correlation's spread.
_LEAST_PEAK, _LEAST_LIKENESS = 6.0, 0.15
_HARMLESS_PX, _LOBES = 0.03, 4


def offsets_px(fields: Tensor, reference: int, upsample: int = 1) -> list[tuple[float, float]]:
    """How far each of (2, colour, y, x) lies down and right of one of them.

    The complex fields are correlated, so it does not matter that one colour sees as a delay what
    another sees as a stain. A colour that has nothing in common with the reference gets no offset.
    """
    part = fields[..., *_liveliest(fields[:, reference])]
    # Or the fading of the edges would be a feature that every colour has in the same place.
    side = 2 * _LOCAL_PX * upsample + 1
    level = functional.avg_pool2d(part, (side, 1), 1, (side // 2, 0), count_include_pad=False)
    part = part - functional.avg_pool2d(
        level, (1, side), 1, (0, side // 2), count_include_pad=False
    )
    height, width = part.shape[-2:]
    down, across = (torch.fft.fftfreq(n, device=part.device) * upsample for n in (height, width))
    frequency = down[:, None].hypot(across) / _BAND
    weight = frequency * frequency.square().div_(-2).exp_()
    spectra = [tapered_spectrum(torch.complex(*each)) * weight for each in part.unbind(1)]
    others = [k for k in range(len(spectra)) if k != reference]
    found = torch.stack([_peak(spectra[k], spectra[reference]) for k in others]).tolist()
    offsets = [(0.0, 0.0)] * len(spectra)
    for k, (top, left, peak, likeness) in zip(others, found, strict=True):
        if peak > _LEAST_PEAK and likeness > _LEAST_LIKENESS:
            offsets[k] = top, left
    return offsets


def moved_back(planes: Tensor, offset_px: tuple[float, float]) -> Tensor:
    """What lay so far down and right, by Lanczos's kernel. The edge fills what was out of sight."""
    for axis, offset in zip((-2, -1), offset_px, strict=True):
        if abs(offset) < _HARMLESS_PX:
            continue
        count, first = planes.shape[axis], math.floor(offset) - _LOBES + 1
        apart = torch.arange(first, first + 2 * _LOBES) - offset
        weights = torch.sinc(apart) * torch.sinc(apart / _LOBES)
        places = torch.arange(first, first + count + 2 * _LOBES - 1, device=planes.device)
        longer = planes.index_select(axis, places.clamp_(0, count - 1))
        planes = torch.zeros_like(planes)
        for tap, share in enumerate((weights / weights.sum()).tolist()):
            planes.add_(longer.narrow(axis, tap, count), alpha=share)
    return planes


def _liveliest(planes: Tensor) -> tuple[slice, slice]:
    """The square that has the most edges."""
    if max(planes.shape[1:]) <= _SIDE_PX:
        return slice(None), slice(None)
    sides = [min(_SIDE_PX, n) for n in planes.shape[1:]]
    edges = planes[:, ::4, ::4].diff().square_().sum(0, keepdim=True)
    cells = [max(side // 4 - 1, 1) for side in sides]
    scores = functional.avg_pool2d(edges, cells, _SIDE_PX // 8)[0]
    top, left = (at * _SIDE_PX // 2 for at in divmod(int(scores.argmax()), scores.shape[1]))
    return slice(top, top + sides[0]), slice(left, left + sides[1])


def _peak(spectrum: Tensor, reference: Tensor) -> Tensor:
    """The correlation's lag down and right, its height over its spread, and over the most."""
    height, width = spectrum.shape
    product = spectrum * reference.conj()
    most = (spectrum.norm() * reference.norm()).clamp(min=1e-20)
    match = fft.ifft_(product.div_(most)).abs().mul_(math.sqrt(height * width)).clamp_(min=1e-20)
    peak, place = match.flatten().max(0)
    row, column, steps = place // width, place % width, torch.arange(-1, 2, device=match.device)
    around = match[(row + steps[:, None]) % height, (column + steps) % width].log()
    lags = []
    for at, count, (before, top, after) in (
        (row, height, around[:, 1]),
        (column, width, around[1]),
    ):
        between = (after - before) / (2 * (2 * top - before - after)).clamp(min=1e-9)
        lags.append((at + count // 2) % count - count // 2 + between)
    return torch.stack([*lags, peak / match.square().mean().sqrt(), peak])
