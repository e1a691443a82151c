"""ISTAHolo-Net as published, with two channels so that it gives amplitude and phase.

From the ASM reconstruction, each stage is v = ρ − α RBᵀ(RB(ρ) − I), where two residual blocks stand
in for the optics, and then ρ = decoder(soft(encoder(v), θ)). The stages share one U-Net.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from unlensed.reconstruction.networks import unet
from unlensed.reconstruction.networks.layers import (
    by_tiles,
    convolution,
    keep_signal,
    soft_threshold,
)
from unlensed.reconstruction.networks.metadata import Architecture
from unlensed.reconstruction.networks.problem import HologramNetwork, Problem, clear_field

_WIDTHS = 16, 32, 64, 128, 256


class _Residual(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(convolution(2, _WIDTHS[0]), nn.ReLU(True), convolution(_WIDTHS[0], 2))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = x + self[2](self[1](self[0](x)))
        return result


class PublishedNet(HologramNetwork):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        stages = architecture.stages
        self.optics = nn.ModuleList(_Residual() for _ in range(stages))
        self.adjoint = nn.ModuleList(_Residual() for _ in range(stages))
        self.step = nn.Parameter(torch.full((stages,), 0.5))
        self.threshold = nn.Parameter(torch.full((stages,), 0.01))
        self.encoder = unet.Encoder(2, _WIDTHS)
        self.decoder = unet.Decoder(_WIDTHS, 2)
        keep_signal(self.encoder, self.decoder.levels)
        # Each stage starts as the identity, or much of a short training goes on learning that.
        top, end = self.encoder.levels[0], self.decoder.levels[-1]
        _pass_on([top[0], top[2], end[0], end[2], self.decoder.leave], 1)  # type: ignore[index]
        for block in self.adjoint:
            _pass_on([block[0], block[2]], -1)  # type: ignore[index]

    def forward(self, problem: Problem) -> list[Tensor]:
        clear, fields = clear_field(problem.amplitude), []
        rho, fringes = problem.asm() - clear, problem.amplitude**2 - 1
        for stage in range(len(self.step)):
            rho = by_tiles(
                partial(self._stage, stage),
                torch.cat([rho, fringes], 1),
                reach=unet.REACH_PX + 4,
                stride=unet.STRIDE_PX,
                width=2 * _WIDTHS[0],
                pause=problem.pause,
            ).float()
            if self.training or stage == len(self.step) - 1:
                fields.append(rho + clear)
        return fields

    def _stage(self, stage: int, both: Tensor) -> Tensor:
        rho, fringes = both.split(2, 1)
        v = rho - self.step[stage] * self.adjoint[stage](self.optics[stage](rho) - fringes)
        *skips, bottom = self.encoder(v)
        result: Tensor = self.decoder([*skips, soft_threshold(bottom, self.threshold[stage])])
        return result


@torch.no_grad()
def _pass_on(chain: list[Any], gain: float) -> None:
    """Make convolutions with ReLUs between them give `gain` times their two input channels.

    The last four channels carry the positive and the negative part of each.
    """
    split = torch.cat([torch.eye(2), -torch.eye(2)])
    for layer, carried in zip(
        chain, [split, *[torch.eye(4)] * (len(chain) - 2), gain * split.T], strict=True
    ):
        rows, columns = carried.shape
        centre = layer.weight.shape[-1] // 2
        layer.weight[-rows:], layer.bias[-rows:] = 0, 0
        layer.weight[-rows:, -columns:, centre, centre] = carried
