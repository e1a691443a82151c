"""Laying the colours' fields on one another, as lights that stand apart cast shadows apart."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.parabola import vertex_steps
from unlensed.reconstruction.core.spectral import tapered_spectrum

_SIDE_PX = 384
_BAND = 0.15  # cycles a frame's pixel: edges, but not the noise nor a mosaic's aliases
# Noise alone peaks at about 4 times the correlation's spread.
_LEAST_PEAK, _LEAST_LIKENESS = 6.0, 0.15
_HARMLESS_PX, _LOBES = 0.03, 3
_CACHED_PIXELS = 80_000


def offsets_px(fields: Tensor, reference: int, upsample: int = 1) -> list[tuple[float, float]]:
    """How far each of (2, colour, y, x) lies down and right of one of them.

    The complex fields are correlated, so it does not matter that one colour sees as a delay what
    another sees as a stain. A colour that has nothing in common with the reference gets no offset.
    """
    rows, columns = _liveliest(fields[:, reference], _SIDE_PX * upsample)
    part = functional.avg_pool2d(fields[..., rows, columns], upsample)
    # Or the fading of the edges would be a feature that every colour has in the same place.
    part = part - functional.avg_pool2d(part, 3, 1, 1, count_include_pad=False)
    down, across = (torch.fft.fftfreq(n, device=part.device) for n in part.shape[-2:])
    frequency = down[:, None].hypot(across) / _BAND
    weight = frequency.square_().div_(-2).exp_()
    spectra = [tapered_spectrum(torch.complex(*each)) * weight for each in part.unbind(1)]
    others = [k for k in range(len(spectra)) if k != reference]
    found = torch.stack([_peak(spectra[k], spectra[reference]) for k in others]).tolist()
    offsets = [(0.0, 0.0)] * len(spectra)
    for k, (top, left, peak, likeness) in zip(others, found, strict=True):
        if peak > _LEAST_PEAK and likeness > _LEAST_LIKENESS:
            offsets[k] = top * upsample, left * upsample
    return offsets


def move_back_(planes: Tensor, offset_px: tuple[float, float]) -> None:
    """What lay so far down and right, by Lanczos's kernel. The edge fills what was out of sight."""
    if max(map(abs, offset_px)) < _HARMLESS_PX:
        return
    (height, width), reach = planes.shape[-2:], math.ceil(max(map(abs, offset_px))) + _LOBES
    step = max(_CACHED_PIXELS // width, 16) if planes.device.type == "cpu" else height
    for plane in planes:
        wider = functional.pad(plane[None], (reach,) * 4, mode="replicate")[0]
        for top in range(0, height, step):
            count = min(step, height - top)
            rows = _interpolated(wider, 0, reach + top + offset_px[0], count)
            plane[top : top + count] = _interpolated(rows, 1, reach + offset_px[1], width)


def _interpolated(image: Tensor, axis: int, start: float, count: int) -> Tensor:
    places = math.floor(start) + np.arange(1 - _LOBES, _LOBES + 1)
    weights = np.sinc(places - start) * np.sinc((places - start) / _LOBES)
    (first, share), *others = zip(places.tolist(), (weights / weights.sum()).tolist(), strict=True)
    total: Tensor = image.narrow(axis, first, count) * share
    for place, share in others:
        total.add_(image.narrow(axis, place, count), alpha=share)
    return total


def _liveliest(planes: Tensor, side: int) -> tuple[slice, slice]:
    """The square that has the most edges."""
    sides = [min(side, n) for n in planes.shape[1:]]
    stride = side // 64
    edges = planes[:, ::stride, ::stride].diff().square_().sum(0, keepdim=True)
    if max(planes.shape[1:]) <= side or not edges.numel():
        return slice(None), slice(None)
    scores = functional.avg_pool2d(edges, [max(n // stride - 1, 1) for n in sides], 32)[0]
    top, left = (at * 32 * stride for at in divmod(int(scores.argmax()), scores.shape[1]))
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
        between = vertex_steps(before, top, after)
        lags.append((at + count // 2) % count - count // 2 + between)
    return torch.stack([*lags, peak / match.square().mean().sqrt(), peak])
