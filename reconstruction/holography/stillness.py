"""Whether the difference between two pictures is only noise."""

import math
from itertools import count

from torch import Tensor

from unlensed.reconstruction.core.compute import iterations_between_looks

_NOISE_A_MEDIAN_STEP = 1 / (0.6745 * 2**0.5)
_NOISE_VALUES = 16_000
_FALSE_ALARMS = 0.02  # the share of pictures of pure noise that are taken for a change
_NOISE_ERROR = 0.05  # of an estimate from so many values
_LEAST_BLOCKS = 4  # along a side
_BLOCKS_FOR_A_SPREAD = 1000
_ROUNDING = 1e-6


def white_noise(image: Tensor) -> Tensor:
    """Its standard deviation, from the steps between neighbours."""
    some = image[:: max(image.numel() // _NOISE_VALUES, 1)]
    return some.diff().abs_().median() * _NOISE_A_MEDIAN_STEP


def is_noise(images: Tensor, noise: Tensor) -> bool:
    """Whether no block of (n, y, x), of any size, holds more than noise of at most this size would.

    Blocks double in size and overlap by half. The sums of each size are also judged together, which
    finds a slight change of everything.
    """
    sums, worst, stride = images, noise.new_zeros(()), iterations_between_looks(images.device)
    for level in count():
        worst = worst.maximum(_excess(sums, noise))
        last = min(sums.shape[1:]) <= _LEAST_BLOCKS
        if (last or level % stride == 0) and not worst < 1:
            return False
        if last:
            break
        blocks = sums[:, ::2, ::2] if level else sums
        pairs = blocks[:, 1:] + blocks[:, :-1]
        sums, noise = pairs[..., 1:] + pairs[..., :-1], 2 * noise
    return True


def _excess(sums: Tensor, noise: Tensor) -> Tensor:
    """Over 1 if the largest of them, or their spread, is too much for noise."""
    _, height, width = sums.shape
    # Noise that was sent to another plane is weaker near the edges, and in one of a field's parts.
    middle = sums[:, height // 4 : height - height // 4, width // 4 : width - width // 4]
    spread = middle.square().mean((1, 2)).sqrt_()
    blocks = middle[0].numel()
    usual = spread.minimum(noise) if blocks > _BLOCKS_FOR_A_SPREAD else noise
    largest = sums.amax((1, 2)).maximum(-sums.amin((1, 2)))
    allowed = usual * math.sqrt(2 * math.log(sums.numel() / _FALSE_ALARMS))
    widest = noise * (1 + _NOISE_ERROR + 4 / math.sqrt(blocks))
    return (largest / (allowed + _ROUNDING)).maximum(spread / (widest + _ROUNDING)).max()
