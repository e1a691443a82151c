"""Compact forms of the networks that ISTAHolo-Net is compared with. Each takes the ASM field."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from unlensed.reconstruction.networks import unet
from unlensed.reconstruction.networks.layers import (
    by_tiles,
    convolution,
    double_convolution,
    keep_signal,
    zeroed,
)
from unlensed.reconstruction.networks.metadata import Architecture
from unlensed.reconstruction.networks.problem import HologramNetwork, Problem, clear_field

_ADVERSARIAL_SHARE = 0.01


class _OnePass(HologramNetwork):
    def forward(self, problem: Problem) -> list[Tensor]:
        clear = clear_field(problem.amplitude)
        change = by_tiles(
            self.change,
            problem.asm() - clear,
            reach=unet.REACH_PX,
            stride=unet.STRIDE_PX,
            width=32,
            pause=problem.pause,
        )
        return [clear + change.float()]

    def change(self, x: Tensor) -> Tensor:
        """From and to the field less 1."""
        raise NotImplementedError


class _ResidualUnit(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        halves = before != after
        self.body = nn.Sequential(
            convolution(before, after, 1 + halves), nn.ReLU(True), convolution(after, after)
        )
        self.shortcut = nn.Conv2d(before, after, 2, 2) if halves else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.body(x) + self.shortcut(x))


class HrNet(_OnePass):
    """Ren, Xu and Lam, 2019: a residual encoder, then one sub-pixel convolution."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = 16, 32, 32, 64, 64, 128, 128
        units = (_ResidualUnit(*each) for each in pairwise(widths))
        self.layers = nn.Sequential(
            convolution(2, 16), nn.ReLU(True), *units, convolution(128, 128), nn.PixelShuffle(8)
        )

    def change(self, x: Tensor) -> Tensor:
        result: Tensor = self.layers(x)
        return result


class YNet(_OnePass):
    """Wang et al., 2019: a U-Net with one decoder for the amplitude and one for the phase."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = 8, 16, 32, 64, 128
        self.encoder = unet.Encoder(2, widths)
        self.amplitude, self.phase = unet.Decoder(widths, 1), unet.Decoder(widths, 1)

    def change(self, x: Tensor) -> Tensor:
        features = self.encoder(x)
        amplitude = 1 + self.amplitude(features)
        phase = self.phase(features)
        return torch.cat([amplitude * phase.cos() - 1, amplitude * phase.sin()], 1)


class DhGan(_OnePass):
    """Chen et al., 2023: an hourglass generator and a discriminator, here trained with labels."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = 16, 32, 64, 96
        layers: list[nn.Module] = [convolution(2, widths[0]), nn.ReLU(True)]
        for before, after in pairwise(widths):
            layers += [nn.MaxPool2d(2), double_convolution(before, after)]
        for before, after in pairwise(reversed(widths)):
            layers += [
                nn.ConvTranspose2d(before, after, 2, 2),
                convolution(after, after),
                nn.ReLU(True),
            ]
        keep_signal(*layers)
        self.generator = nn.Sequential(*layers, zeroed(convolution(widths[0], 2)))
        layers = []
        for before, after in pairwise((2, 16, 32, 64)):
            layers += [nn.Conv2d(before, after, 4, 2, 1), nn.LeakyReLU(0.2, True)]
        self.discriminator = nn.Sequential(*layers, convolution(64, 1))

    def change(self, x: Tensor) -> Tensor:
        result: Tensor = self.generator(x)
        return result

    def own_loss(self, field: Tensor, label: Tensor) -> Tensor:
        """The least-squares game. Each player's term reaches only its own weights."""
        frozen = {name: each.detach() for name, each in self.discriminator.named_parameters()}
        fooled = functional_call(self.discriminator, frozen, field)
        real, fake = self.discriminator(label), self.discriminator(field.detach())
        game: Tensor = (fooled - 1).square() + (real - 1).square() + fake.square()
        return _ADVERSARIAL_SHARE * game.float().mean()
