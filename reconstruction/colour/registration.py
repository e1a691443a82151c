"""Laying the colours' fields on one another, as lights that stand apart cast shadows apart."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.parabola import vertex_steps
from unlensed.reconstruction.core.spectral import power, tapered_spectrum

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
    part = fields[..., rows, columns]
    part = functional.avg_pool2d(part, upsample) if upsample > 1 else part
    # Or the fading of the edges would be a feature that every colour has in the same place.
    part = part - _with_neighbours(part) / _with_neighbours(torch.ones_like(part[0, 0]))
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
    down, across = (_lanczos(reach + each) for each in offset_px)
    for plane in planes:
        wider = functional.pad(plane[None], (reach,) * 4, mode="replicate")[0]
        for top in range(0, height, step):
            target = plane[top : top + step]
            rows = _weighted(wider[top:], 0, down, wider.new_empty(len(target), wider.shape[1]))
            _weighted(rows, 1, across, target)


def _lanczos(place: float) -> list[tuple[int, float]]:
    """The pixels that make up the value at this place, and their shares."""
    pixels = math.floor(place) + np.arange(1 - _LOBES, _LOBES + 1)
    weights = np.sinc(pixels - place) * np.sinc((pixels - place) / _LOBES)
    return list(zip(pixels.tolist(), (weights / weights.sum()).tolist(), strict=True))


def _weighted(image: Tensor, axis: int, kernel: list[tuple[int, float]], out: Tensor) -> Tensor:
    (first, share), *others = kernel
    torch.mul(image.narrow(axis, first, out.shape[axis]), share, out=out)
    for start, share in others:
        out.add_(image.narrow(axis, start, out.shape[axis]), alpha=share)
    return out


def _with_neighbours(images: Tensor) -> Tensor:
    """The sums of 3 × 3 pixels, which pooling takes several times as long over."""
    wider = functional.pad(images, (1, 1, 1, 1))
    rows = (wider[..., :-2, :] + wider[..., 1:-1, :]).add_(wider[..., 2:, :])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:])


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
    most = (power(spectrum).sum().sqrt() * power(reference).sum().sqrt()).clamp(min=1e-20)
    wave = fft.ifft_(product.mul_(math.sqrt(height * width) / most))
    match = power(wave).sqrt_().clamp_(min=1e-20)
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
