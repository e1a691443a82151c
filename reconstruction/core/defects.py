"""Pixels that do not measure the light: dead, hot, or of uneven gain."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from unlensed.reconstruction.core.compute import row_blocks

_DEAD_BELOW, _HOT_ABOVE = 0.1, 1.8  # times the darkest neighbour, and the brightest
_PATTERN_PIXELS, _PATTERN_PLACES = 250_000, 4  # how many are looked at; places along each side
_LEAST_PATTERN, _PATTERN_SPREADS = 0.004, 6


def stuck_pixels(darkest: Tensor, brightest: Tensor) -> Tensor:
    """Flat indices of the pixels that lie far outside all their neighbours, in every frame.

    It takes each pixel's least and most over the frames.
    """
    width, mean = darkest.shape[1], darkest[::7, ::7].mean()
    low, high = darkest.view(-1), brightest.view(-1)
    # One neighbour clears nearly every pixel, which leaves few to compare with all eight.
    suspects = []
    for rows in row_blocks(darkest):
        here = slice(max(rows.start * width, 1), rows.stop * width)
        left = slice(here.start - 1, here.stop - 1)
        odd = (high[here] < _DEAD_BELOW * low[left]) | (low[here] > _HOT_ABOVE * high[left])
        suspects.append(odd.nonzero()[:, 0] + here.start)
    indices = torch.cat(suspects)
    around = _neighbours(indices, darkest)
    lowest, highest = low[around].amin(1), high[around].amax(1)
    dead = (high[indices] < _DEAD_BELOW * lowest) & (lowest > mean / 4)
    hot = (low[indices] > _HOT_ABOVE * highest) & (low[indices] > mean)
    return indices[dead | hot]


def fill_from_neighbours_(image: Tensor, indices: Tensor) -> None:
    flat = image.view(-1)
    flat[indices] = flat[_neighbours(indices, image)[:, :4]].mean(1)


def gain_pattern(image: Tensor) -> Tensor | None:
    """The gains of the four pixels in each 2 × 2, if they differ alike all over the frame."""
    height, width = (n // 2 for n in image.shape)
    if min(height, width) < 2 * _PATTERN_PLACES:
        return None
    rows = image[: 2 * height, : 2 * width].unflatten(0, (height, 2))
    rows = rows[:: max(image.numel() // _PATTERN_PIXELS, 1)]
    bands = _pooling(len(rows), image.device) @ rows.transpose(0, 1)
    cells = bands.view(2, _PATTERN_PLACES, width, 2).permute(0, 3, 1, 2)
    places = (cells @ _pooling(width, image.device).mT).flatten(2)
    if (gains := places.mean(2) / places.mean()).sub(1).abs_().max().item() <= _LEAST_PATTERN:
        return None
    error = (places / places.mean((0, 1)).clamp(min=1e-6)).std(2) / _PATTERN_PLACES
    differs = (gains - 1).abs() > (_PATTERN_SPREADS * error).clamp(min=_LEAST_PATTERN)
    return gains if bool(differs.any() & (gains > _DEAD_BELOW).all()) else None


@lru_cache(maxsize=8)
def _pooling(count: int, device: torch.device) -> Tensor:
    """The matrix that averages each place along a side, several times faster than pooling does."""
    matrix = torch.zeros(_PATTERN_PLACES, count, device=device)
    for place, row in enumerate(matrix):
        part = row[place * count // len(matrix) : math.ceil((place + 1) * count / len(matrix))]
        part.fill_(1 / len(part))
    return matrix


def _neighbours(indices: Tensor, image: Tensor) -> Tensor:
    """Eight for each, the four nearest first. At an edge, some lie at the opposite one."""
    width = image.shape[1]
    steps = [sign * step for step in (1, width, width - 1, width + 1) for sign in (-1, 1)]
    return (indices[:, None] + torch.tensor(steps, device=image.device)) % image.numel()
