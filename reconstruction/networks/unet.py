"""The plain U-Net, in two halves."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlensed.reconstruction.networks.layers import double_convolution

REACH_PX, STRIDE_PX = 112, 16
"""Of one with four poolings."""


class Encoder(nn.Module):
    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            double_convolution(*each) for each in pairwise((channels, *widths))
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        """The features of each level, the finest first."""
        features: list[Tensor] = []
        for level in self.levels:
            features.append(level(functional.max_pool2d(features[-1], 2) if features else x))
        return features


class Decoder(nn.Module):
    def __init__(self, widths: Sequence[int], channels: int) -> None:
        super().__init__()
        steps = list(pairwise(reversed(widths)))
        self.up = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in steps)
        self.levels = nn.ModuleList(double_convolution(2 * b, b) for _, b in steps)
        self.leave = nn.Conv2d(widths[0], channels, 1)

    def forward(self, features: list[Tensor]) -> Tensor:
        x, *skips = reversed(features)
        for up, level, skip in zip(self.up, self.levels, skips, strict=True):
            x = level(torch.cat([up(x), skip], 1))
        result: Tensor = self.leave(x)
        return result
