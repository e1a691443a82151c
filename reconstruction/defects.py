"""Pixels that do not measure the light: dead, hot or saturated."""

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.compute import row_blocks, upload

_DEAD_BELOW, _HOT_ABOVE = 0.1, 1.8  # times the darkest neighbour, and the brightest
_LEAST_PILE_PIXELS, _NEAR_PEAK = 8, 0.98
_SAMPLED_VALUES = 60_000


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


def saturated_pixels(frame: Tensor) -> Tensor | None:
    """Which pixels are at the frame's maximum, if they pile up there."""
    least, peak = frame.aminmax()
    at_peak = frame == peak
    if (count := int(at_peak.count_nonzero())) <= _LEAST_PILE_PIXELS or peak == least:
        return None
    return at_peak if count > (frame > _NEAR_PEAK * peak).count_nonzero() // 4 else None


def saturated_share(frame: np.ndarray) -> float:
    """From a sample of its rows."""
    rows = frame[:: max(frame.size // _SAMPLED_VALUES, 1) | 1]
    saturated = saturated_pixels(upload(rows, torch.device("cpu")).float())
    return 0.0 if saturated is None else int(saturated.count_nonzero()) / rows.size


def _neighbours(indices: Tensor, image: Tensor) -> Tensor:
    """Eight for each, the four nearest first. At an edge, some lie at the opposite one."""
    width = image.shape[1]
    steps = [sign * step for step in (1, width, width - 1, width + 1) for sign in (-1, 1)]
    return (indices[:, None] + torch.tensor(steps, device=image.device)) % image.numel()
