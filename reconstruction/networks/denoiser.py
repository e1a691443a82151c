"""The score network of the FZA methods, in the form of a denoiser.

Den(x, σ) estimates the clean picture, and the score is (Den(x, σ) − x) / σ².
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlensed.reconstruction.networks.layers import (
    activated,
    by_tiles,
    convolution,
    up_and_add,
    zeroed,
)
from unlensed.reconstruction.networks.metadata import Architecture

WIDTHS, STRIDE_PX, LEVEL_FEATURES = (48, 64, 96), 8, 32
_REACH_CELLS = 32
_MEAN, _SPREAD = 0.45, 0.25  # of pictures in [0, 1]


def error_scale(sigma: Tensor) -> Tensor:
    """The error of the best pixelwise estimate, which the network's correction is a share of."""
    return sigma * _SPREAD / (sigma**2 + _SPREAD**2).sqrt()


class _Block(nn.Module):
    """A residual block whose thresholds and gains follow the noise level."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = convolution(width, width)
        self.second = zeroed(convolution(width, width))
        self.from_level = zeroed(nn.Linear(LEVEL_FEATURES, width))

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        inner = activated(self.first, x, self.from_level(level))
        result: Tensor = self.second(inner).add_(x)
        return result


class Denoiser(nn.Module):
    """A U-Net that works on 2 × 2 cells, as full resolution would cost four times as much."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.channels = architecture.channels
        fine, middle, coarse = WIDTHS
        self.level = nn.Sequential(nn.Linear(1, LEVEL_FEATURES), nn.SiLU())
        self.enter = convolution(4 * self.channels, fine)
        self.leave = zeroed(convolution(fine, 4 * self.channels))
        self.blocks = nn.ModuleList(map(_Block, (fine, middle, coarse, coarse, middle, fine)))
        steps = (fine, middle), (middle, coarse)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in steps)
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in steps)

    def forward(self, noisy: Tensor, sigma: Tensor) -> Tensor:
        """(batch, channel, y, x) of even sides, with one σ for each of the batch."""
        return self.with_features(noisy, sigma[:, None, None, None], self.features_of(sigma))[0]

    def features_of(self, sigma: Tensor) -> Tensor:
        """What the blocks are told of the noise."""
        level: Tensor = self.level(sigma.log()[..., None] + 2.5)
        return level

    def with_features(
        self, noisy: Tensor, sigma: Tensor, level: Tensor, added: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The clean picture, and the last features on its cells. `added` joins the first ones."""
        variance, centred = sigma**2 + _SPREAD**2, noisy - _MEAN
        cells = self.enter(self.cells_of(centred * (2 * variance.rsqrt())))
        features = by_tiles(
            lambda x: self._features(x, level),
            cells if added is None else cells.add_(added),
            reach=_REACH_CELLS,
            stride=STRIDE_PX // 2,
            width=WIDTHS[0],
        )
        correction = functional.pixel_shuffle(self.leave(features), 2).float()
        clean = _MEAN + centred * (_SPREAD**2 / variance) + error_scale(sigma) * correction
        return clean, features

    @staticmethod
    def cells_of(x: Tensor) -> Tensor:
        return functional.pixel_unshuffle(x, 2).contiguous(memory_format=torch.channels_last)

    def _features(self, cells: Tensor, level: Tensor) -> Tensor:
        up_middle, up_coarse = (cast(nn.ConvTranspose2d, each) for each in self.up)
        fine = self.blocks[0](cells, level)
        middle = self.blocks[1](self.down[0](fine), level)
        coarse = self.blocks[3](self.blocks[2](self.down[1](middle), level), level)
        middle = self.blocks[4](up_and_add(up_coarse, coarse, middle), level)
        features: Tensor = self.blocks[5](up_and_add(up_middle, middle, fine), level)
        return features
