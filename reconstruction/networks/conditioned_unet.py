"""A small residual U-Net whose biases follow a few numbers about the bench."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from unlensed.reconstruction.networks.layers import (
    activated,
    convolution,
    convolved,
    soft_threshold,
    up_and_add,
    zeroed,
)


class ConditionedUNet(nn.Module):
    """Its bottom is soft-thresholded, as in ISTA. It starts out giving zeros."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], conditions: int) -> None:
        super().__init__()
        self._widths, steps = list(widths), list(pairwise(widths))
        self.enter = convolution(inputs, widths[0])
        self.biases = zeroed(nn.Linear(conditions, sum(widths)))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in steps)
        self.encode = nn.ModuleList(convolution(b, b) for _, b in steps)
        self.threshold = nn.Parameter(torch.tensor(0.01))
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in steps)
        self.decode = nn.ModuleList(convolution(a, a) for a, _ in steps)
        self.leave = zeroed(nn.Conv2d(widths[0], outputs, 1))
        self.filter = zeroed(nn.Conv2d(inputs, outputs, 1))

    def forward(self, image: Tensor, conditions: Tensor) -> Tensor:
        biases = self.biases(conditions).split(self._widths, 1)
        x, skips = activated(self.enter, image, biases[0]), []
        for down, encode, bias in zip(self.down, self.encode, biases[1:], strict=True):
            skips.append(x)
            x = down(x)
            x = _plus(activated(cast(nn.Conv2d, encode), x, bias), x)
        x = soft_threshold(x, self.threshold)
        for up, decode in zip(reversed(self.up), reversed(self.decode), strict=True):
            x = up_and_add(cast(nn.ConvTranspose2d, up), x, skips.pop())
            x = _plus(decode(x).relu_(), x)
        result: Tensor = self.leave(x).add_(convolved(cast(nn.Conv2d, self.filter), image))
        return result


def _plus(fresh: Tensor, x: Tensor) -> Tensor:
    """In place, unless a gradient needs what it would overwrite."""
    return fresh + x if torch.is_grad_enabled() else fresh.add_(x)
