"""Pixels that do not measure the light: dead, hot, saturated, or of uneven gain."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.compute import row_blocks, upload

_DEAD_BELOW, _HOT_ABOVE = 0.1, 1.8  # times the darkest neighbour, and the brightest
_LEAST_PILE_PIXELS, _NEAR_PEAK = 8, 0.98
_SAMPLED_VALUES = 60_000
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


def saturated_pixels(frame: Tensor) -> Tensor | None:
    """Which pixels are at the frame's maximum, if they pile up there."""
    least, peak = frame.aminmax()
    at_peak = frame == peak
    if (count := int(at_peak.count_nonzero())) <= _LEAST_PILE_PIXELS or peak == least:
        return None
    return at_peak if count > (frame > _NEAR_PEAK * peak).count_nonzero() // 4 else None


def saturated_colours(frame: np.ndarray, device: torch.device) -> Tensor | None:
    """Where any colour is saturated that goes into a pixel's mean, of an RGB frame or a mosaic.

    Each is judged by itself, as white balance may clip them at different levels.
    """
    mosaic, found = frame.ndim == 2, None
    sites = [np.s_[y::2, x::2] for y in (0, 1) for x in (0, 1)] if mosaic else [np.s_[:, :]] * 3
    for index, site in enumerate(sites):
        colour = frame[site] if mosaic else frame[..., index]
        if (
            saturated_share(colour)
            and (here := saturated_pixels(upload(colour, device).float())) is not None
        ):
            found = here.new_zeros(frame.shape[:2]) if found is None else found
            found[site] |= here
    if found is None or not mosaic:
        return found
    return functional.max_pool2d(found[None].float(), 3, 1, 1)[0].bool()


def gain_pattern(image: Tensor) -> Tensor | None:
    """The gains of the four pixels in each 2 × 2, if they differ alike all over the frame."""
    height, width = (n // 2 for n in image.shape)
    if min(height, width) < 2 * _PATTERN_PLACES:
        return None
    cells = image[: 2 * height, : 2 * width].unflatten(0, (height, 2))
    cells = cells[:: max(image.numel() // _PATTERN_PIXELS, 1)].unflatten(2, (width, 2))
    places = functional.adaptive_avg_pool2d(cells.permute(1, 3, 0, 2), _PATTERN_PLACES).flatten(2)
    shares = places / places.mean((0, 1)).clamp(min=1e-6)
    gains = places.mean(2) / places.mean()
    error = shares.std(2) / _PATTERN_PLACES
    differs = (gains - 1).abs() > (_PATTERN_SPREADS * error).clamp(min=_LEAST_PATTERN)
    return gains if bool(differs.any() & (gains > _DEAD_BELOW).all()) else None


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
