"""Bringing a frame to another magnification."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from unlensed.reconstruction.optics import Optics

_LOBES, _BLOCK_PX = 6, 128
_FADE_PX = 8


def rescaled(
    intensity: Tensor, first_px: tuple[float, float], step_px: float
) -> tuple[Tensor, Tensor | None]:
    """A frame whose pixel (i, j) lies at first + step × (i, j), on pixels at whole numbers.

    Also returns which of those it does not cover, if any. There it fades to a clear field.
    """
    covers = []
    for axis, first in enumerate(first_px):
        places = _places(intensity.shape[axis], first, step_px, intensity.device)
        lines = _interpolated(intensity.movedim(axis, 0), places, first, step_px)
        beyond = torch.maximum(-places, places - (len(places) - 1))
        lines = lines.sub_(1).mul_((1 - beyond.float()[:, None] / _FADE_PX).clamp_(0, 1)).add_(1)
        intensity = lines.movedim(0, axis)
        covers.append(beyond > 0.5)
    whole = all(
        first - step_px / 2 <= 0 and first + step_px * (n - 0.5) >= n - 1
        for first, n in zip(first_px, intensity.shape, strict=True)
    )
    return intensity.contiguous(), None if whole else covers[0][:, None] | covers[1]


def nearest(image: Tensor, first_px: tuple[float, float], step_px: float) -> Tensor:
    """The same from the nearest pixels, for masks and smooth pictures."""
    for axis, first in enumerate(first_px):
        places = _places(count := image.shape[axis], first, step_px, image.device)
        image = image.index_select(axis, places.round().clamp(0, count - 1).long())
    return image


def first_px_of(shape: Sequence[int], step: float, source: Optics) -> tuple[float, float]:
    """Where the first pixel goes, when a frame is made so many times as large about the axis."""
    top, left = (
        (1 - step) * ((n - 1) / 2 + each / source.pitch_um)
        for n, each in zip(shape, (source.axis_y_um, source.axis_x_um), strict=True)
    )
    return top, left


def _places(count: int, first: float, step: float, device: torch.device) -> Tensor:
    return (torch.arange(count, dtype=torch.float64, device=device) - first) / step


def _interpolated(lines: Tensor, places: Tensor, first: float, step: float) -> Tensor:
    """By a Lanczos kernel, which keeps fringes that a cubic would dim. Blocks make it a product."""
    count, width = len(lines), max(1 / step, 1)
    result = lines.new_empty(lines.shape)
    for start in range(0, count, _BLOCK_PX):
        near, far = (
            min(max((at - first) / step, 0), count - 1) for at in (start, start + _BLOCK_PX)
        )
        low, high = max(math.floor(near - _LOBES * width), 0), math.ceil(far + _LOBES * width)
        known = torch.arange(low, min(high, count), device=lines.device)
        wanted = places[start : start + _BLOCK_PX, None].clamp(0, count - 1)
        apart = ((wanted - known) / width).float()
        weights = torch.sinc(apart) * torch.sinc(apart / _LOBES) * (apart.abs() < _LOBES)
        weights /= weights.sum(1, keepdim=True)
        torch.mm(weights, lines[low:high], out=result[start : start + _BLOCK_PX])
    return result
