"""MLDM-II's passes with its prior of six channels, as they are both trained and used.

A pass has six steps, each towards the data and then through the prior.
Pictures are (batch, colour, y, x). Gradients pass through everything here.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.fza import psf
from unlensed.reconstruction.fza.admm import Watch
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.networks.denoiser import STRIDE_PX
from unlensed.reconstruction.networks.recurrent_denoiser import COPIES, STEPS, RecurrentDenoiser

_TURNS = 0, 15, 5, 10, 3, 12, 6, 9, 1, 14, 4, 11, 2, 13, 7, 8  # the least alike first
_OWN_PHASES = 1.5  # what a copy's own phases count for; the others count for 2 less this
_BAND_EDGES, _FAINTEST_BAND = (0.05, 0.1, 0.2, 0.3, 0.5), 1e-3  # in cycles a pixel
_TINY = 1e-20


class Problem:
    """Frames, their operator, and their noise along grey and chroma as (batch, 2).

    A batch of more than one needs frames of (phase, batch, colour, y, x), and an operator to match.
    """

    def __init__(self, operator: Operator, frames: Tensor, noise: Tensor) -> None:
        self.operator, self.frames, self.noise = operator, frames, noise
        radii = torch.hypot(*psf.frequencies(operator.grid, operator.device))
        rings = torch.stack([(a <= radii) & (radii < b) for a, b in pairwise(_BAND_EDGES)])
        power = (operator.centred.abs() / operator.gain).square().sum(0).mean(0)
        bands = (power * rings).sum((1, 2)) / rings.sum((1, 2))
        self.bands = bands.clamp(_FAINTEST_BAND, 4).log() / 2 + 0.5


def mean_of_passes(
    network: RecurrentDenoiser,
    problem: Problem,
    start: Tensor,
    passes: int,
    seed: int,
    watch: Watch,
) -> Tensor:
    """Of one picture. Each pass sees it turned another way, which averages the network's errors."""
    total = torch.zeros_like(start)
    for done in range(passes):
        turn = seed % len(_TURNS) ^ _TURNS[done % len(_TURNS)]
        for step, (x,) in enumerate(steps(network, problem, start[None], turn), 1):
            watch(x, (done + step / STEPS) / passes)
        total += x
    return total.div_(passes).clamp_(min=0)


def steps(
    network: RecurrentDenoiser, problem: Problem, start: Tensor, turn: int
) -> Iterator[Tensor]:
    """The picture after each step. `turn` picks one of 16 ways for the network to see it.

    The state is as in `sampler.short`: for each copy, a picture that fits the data, and the noise
    that the prior last found.
    """
    colours, *shape = start.shape[1:]
    pulls = [_Pull(problem, start, copy) for copy in range(COPIES)]
    clean, noise, memory = start, start.new_zeros(COPIES, *start.shape), None
    for level in network.schedule(problem.noise, problem.bands):
        noise = noise * level.carried
        aims = zip(pulls, clean - noise, level.stiffness, strict=True)
        state = torch.stack([pull(aim, stiffness) for pull, aim, stiffness in aims]) + noise
        # Six channels, as the copies' mean and their difference.
        mean, apart = state.mean(0), state[1] - state[0]
        seen = _turned(torch.stack([mean, mean - clean, noise.mean(0), apart], 1), turn)
        clean, memory = network.step(level, seen[:, :3], seen[:, 3:], memory)
        clean = _turned_back(clean, turn, shape)
        clean = clean if colours == 3 else clean.mean(1, keepdim=True)
        noise = state - clean
        yield clean


def _turned(pictures: Tensor, turn: int) -> Tensor:
    """Side by side as channels: mirrored, transposed and shifted, in a black surround."""
    x = pictures.expand(-1, -1, 3, -1, -1).flatten(1, 2).flip(_mirrored_axes(turn))
    x = x.mT if turn & 4 else x
    near = turn >> 3 & 1
    bottom, right = (-(n + near) % STRIDE_PX for n in x.shape[2:])
    return functional.pad(x, (near, right, near, bottom))


def _turned_back(x: Tensor, turn: int, shape: list[int]) -> Tensor:
    near = turn >> 3 & 1
    x = (x.mT if turn & 4 else x)[..., near : near + shape[0], near : near + shape[1]]
    return x.flip(_mirrored_axes(turn))


def _mirrored_axes(turn: int) -> list[int]:
    return [axis for axis, bit in ((2, 1), (3, 2)) if turn & bit]


class _Pull:
    """One preconditioned step from the last answer, on ½‖A x − y‖² + ½ (x − z)ᵀ M (x − z).

    M has one stiffness along grey and another along the chromas. Each copy leans on
    every other phase.
    """

    def __init__(self, problem: Problem, start: Tensor, copy: int) -> None:
        self._operator, self._x, frames = problem.operator, start, problem.frames
        self._shares = frames.new_ones(len(frames), *[1] * (frames.ndim - 1))
        if len(frames) > 1:
            self._shares.fill_(2 - _OWN_PHASES)[copy::2] = _OWN_PHASES
        with torch.autocast(start.device.type, enabled=False):
            misfit = frames - self._operator.forward(start.squeeze(0))
            self._downhill = self._gathered(misfit).view_as(start)

    def __call__(self, z: Tensor, stiffness: Tensor) -> Tensor:
        grey, chroma = stiffness.T[..., None, None, None]

        def stiffened(x: Tensor) -> Tensor:
            return torch.addcmul((grey - chroma) * x.mean(1, keepdim=True), chroma, x)

        residual = self._downhill + stiffened(z - self._x)
        step = _symmetric(partial(self._roughly_solved, grey.detach(), chroma.detach()), residual)
        image = _symmetric(self._normal, step)
        length = _dot(residual, step) / _dot(step, image + stiffened(step))
        self._downhill = torch.addcmul(self._downhill, length, image, value=-1)
        self._x = torch.addcmul(self._x, length, step)
        return self._x

    def _gathered(self, frames: Tensor) -> Tensor:
        return self._operator.adjoint(frames * self._shares)

    def _normal(self, x: Tensor) -> Tensor:
        return self._gathered(self._operator.forward(x.squeeze(0))).view_as(x)

    def _roughly_solved(self, grey: Tensor, chroma: Tensor, x: Tensor) -> Tensor:
        mean = x.mean(1, keepdim=True)
        mu = torch.cat([grey, chroma.expand(-1, x.shape[1], -1, -1)], 1)
        parts = self._operator.roughly_solved(torch.cat([mean, x - mean], 1), mu)
        return parts[:, :1] + parts[:, 1:]


class _Symmetric(torch.autograd.Function):
    """A symmetric linear map is its own gradient, so nothing need be kept for it."""

    @staticmethod
    def forward(context: Any, linear: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        context.linear = linear
        with torch.autocast(x.device.type, enabled=False):
            return linear(x.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.linear(gradient.detach())


_symmetric: Callable[[Callable[[Tensor], Tensor], Tensor], Tensor] = _Symmetric.apply


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((1, 2, 3), keepdim=True) + _TINY
