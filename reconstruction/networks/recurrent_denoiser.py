"""MLDM-II's prior of six channels, which is trained through the sampler's own steps.

It is a `Denoiser` of the mean of two copies of the picture. It also sees how the copies differ,
what the data has just changed, and its own features from the step before.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from unlensed.reconstruction.networks.denoiser import LEVEL_FEATURES, WIDTHS, Denoiser, error_scale
from unlensed.reconstruction.networks.layers import convolved, zeroed
from unlensed.reconstruction.networks.metadata import Architecture

STEPS, COPIES, BANDS = 6, 2, 4
_HINTS, _CELL_VALUES = 3, 12
_USUAL_NOISE = 0.035  # of frames, where white is 1
_FIRST_SIGMAS, _FIRST_STIFFNESSES = (0.075, 0.035), (0.1, 0.4)  # over the steps, before training
_COPIES_APART = 0.5  # in log stiffness: as published, one copy follows the data more closely


class Level(NamedTuple):
    """One step of a schedule, for a batch."""

    sigma: Tensor
    stiffness: Tensor
    """How firmly each copy holds to the prior's picture: μ as (copy, batch, grey and chroma)."""
    carried: Tensor
    """The share of the last step's noise that stays in the state."""
    features: Tensor


class RecurrentDenoiser(Denoiser):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(Architecture(network="prior", channels=3))
        self.recall = nn.Conv2d(_HINTS * _CELL_VALUES + WIDTHS[0], WIDTHS[0], 1)
        zeroed(self.recall)
        self.of_problem = nn.Sequential(
            nn.Linear(2 + BANDS, LEVEL_FEATURES),
            nn.SiLU(),
            zeroed(nn.Linear(LEVEL_FEATURES, LEVEL_FEATURES)),
        )
        self.of_step = nn.Parameter(torch.zeros(STEPS, 1, LEVEL_FEATURES))
        self.carried = nn.Parameter(torch.full((STEPS,), 0.7))
        # A law is a logarithm at the usual noise, and the power of the noise that it goes with.
        self.sigma_law = nn.Parameter(_law(_FIRST_SIGMAS, 0.5)[:, None])
        law = _law(_FIRST_STIFFNESSES, 0.9)[:, None, None, None].repeat(1, COPIES, 1, 2, 1)
        law[..., 0] += torch.tensor([_COPIES_APART, -_COPIES_APART])[:, None, None]
        self.stiffness_law = nn.Parameter(law.flatten(2))

    def schedule(self, noise: Tensor, bands: Tensor) -> list[Level]:
        """For frames with this spread along grey and along each chroma, (batch, 2).

        `bands` says how well the optics pass broad to fine detail.
        """
        excess = (noise / _USUAL_NOISE).log()
        law = self.stiffness_law.view(STEPS, COPIES, 1, 2, 2)
        stiffness = torch.addcmul(law[..., 0], law[..., 1], excess).exp()
        sigma = torch.addcmul(self.sigma_law[..., 0], self.sigma_law[..., 1], excess[:, 0]).exp()
        problem = torch.cat([excess, bands.expand(len(noise), -1)], 1)
        features = self.features_of(sigma) + self.of_step + self.of_problem(problem)
        return list(map(Level, sigma, stiffness, self.carried, features))

    def step(
        self, level: Level, noisy: Tensor, hints: Tensor, memory: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The clean picture and the next memory. `hints` are three small differences."""
        sigma = level.sigma[:, None, None, None]
        cells = self.cells_of(hints / error_scale(sigma)).to(level.features.dtype)
        # At the first step there is no memory, and missing channels count as zeros.
        cells = cells if memory is None else torch.cat([cells, memory], 1)
        return self.with_features(noisy, sigma, level.features, convolved(self.recall, cells))


def _law(ends: tuple[float, float], power: float) -> Tensor:
    logarithms = torch.linspace(math.log(ends[0]), math.log(ends[1]), STEPS)
    return torch.stack([logarithms, torch.full_like(logarithms, power)], 1)
