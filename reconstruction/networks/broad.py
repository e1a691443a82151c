"""The network that finds phase much wider than a fringe.

It draws no picture. It says where the sample seems flat and where it seems clear, as the weights of
a least-squares problem for θ (see `broad_problem`), in which the frames have their own say.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.networks.broad_problem import (
    FRESNEL_CELLS,
    BroadProblem,
    Evidence,
    pooled,
)
from unlensed.reconstruction.networks.conditioned_unet import ConditionedUNet
from unlensed.reconstruction.networks.layers import by_tiles
from unlensed.reconstruction.networks.metadata import Architecture

_WIDTHS = 16, 32, 48, 48, 48
_REACH_CELLS, _STRIDE_CELLS = 64, 16
_FEATURES, _OUTPUTS, _CONDITIONS = 18, 7, 4
_SOLVER_STEPS = 10
_PHASE_STEP, _AMPLITUDE_STEP = 0.1, 0.004  # from cell to cell, at the middle of the weights' range
_WEIGHT_RANGE = 7.0  # of their logarithm, each way
_CLEAR_BELOW_CHI = 0.15, 0.025  # two guesses at the phase, as if nothing absorbed
_GAIN_BELOW_CHI = 0.5  # finer misfit is noise that the field has rightly left out


@dataclass(frozen=True)
class Round:
    correction: Tensor
    """Of the wave's logarithm in all rounds so far, complex, (batch, y, x) in cells."""
    change: Tensor
    """What this round added to the sample's phase."""
    guesses: Tensor
    """The phase on the sensor's cells before this round,
    (batch, guess, y, x): as it stood, as the frames alone
    would have it, and twice as if nothing absorbed, the second time out to wider features."""
    absorption: Tensor
    """The change of amplitude there that goes with the first guess."""


class BroadNet(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.unet = ConditionedUNet(_FEATURES, _OUTPUTS, _WIDTHS, _CONDITIONS)
        self.outside = nn.Parameter(torch.tensor([-0.3, -1.0]))

    def rounds(
        self, problem: BroadProblem, pause: Callable[[], None] = lambda: None
    ) -> Iterator[Round]:
        """Each is linear about the last one's answer. They go on for as long as they are asked."""
        wave, correction = problem.wave, torch.zeros_like(problem.wave[:, ::2, ::2])
        while True:
            with torch.no_grad():
                state = _Linearised(problem, wave, problem.evidence(wave))
                guesses, absorptions = state.guesses()
                features, conditions = state.features(guesses, absorptions), state.conditions()
            outputs = by_tiles(
                partial(self.unet, conditions=conditions),
                features,
                reach=_REACH_CELLS,
                stride=_STRIDE_CELLS,
                width=2 * _WIDTHS[0],
                pause=pause,
            ).float()
            theta = state.solved(outputs.contiguous(), self.outside, pause)
            gain = state.evidence.gain * (-((problem.chi / _GAIN_BELOW_CHI) ** 2)).exp()
            spectra = gain - state.evidence.coupling * theta, theta, state.filters[:, 0] * theta
            *parts, change = fft.half_backward(torch.stack(spectra, 1), problem.cells).unbind(1)
            correction = correction.detach() + torch.complex(*parts)
            yield Round(
                correction,
                change,
                guesses[..., *problem.sensor],
                absorptions[:, 0, *problem.sensor],
            )
            wave = problem.corrected(correction.detach())


class _Linearised:
    """The sample's phase and amplitude on the cells, and how θ changes them."""

    def __init__(self, problem: BroadProblem, wave: Tensor, evidence: Evidence) -> None:
        self.problem, self.evidence = problem, evidence
        (height, width), device = problem.cells, wave.device
        cosine, sine, coupling = problem.chi.cos(), problem.chi.sin(), evidence.coupling
        self.filters = torch.stack(
            [cosine - coupling * sine, -sine - coupling * cosine, evidence.response], 1
        )
        """From θ to the phase, to the amplitude, and to what the frames see."""
        if len(problem.beyond[0]) == 1:
            self.filters = self.filters[:, :2]
        down = torch.fft.fftfreq(height, device=device)[:, None]
        across = torch.fft.rfftfreq(width, device=device)
        self.laplacian = 4 * ((math.pi * down).sin() ** 2 + (math.pi * across).sin() ** 2)

        self.intensity = problem.intensities[:, 0].clamp(min=0)
        field = problem.at_sample(wave)
        real, imaginary = field.real.contiguous(), field.imag.contiguous()
        phase = torch.atan2(imaginary, real)
        magnitude = real.square_().addcmul_(imaginary, imaginary).sqrt_()
        # Steps of phase are taken between points, where they seldom wrap.
        steps = [_wrapped(step) for step in _steps(phase)]
        lacks = self._image(torch.stack([evidence.gain * sine, evidence.gain * cosine], 1))
        self.values = lacks
        self.values[:, 1] += pooled(magnitude)
        self.steps = _steps(self.values)
        for whole, step, axis in zip(self.steps, steps, (-2, -1), strict=True):
            whole[:, 0] += pooled(step.roll(-1, axis).add_(step))
        down, across = (
            step.roll(1, axis).sub_(step) for step, axis in zip(steps, (-2, -1), strict=True)
        )
        self.grain = pooled(down.abs_().add_(across.abs_()))

    def _image(self, spectrum: Tensor) -> Tensor:
        return fft.half_backward(spectrum, self.problem.cells)

    def guesses(self) -> tuple[Tensor, Tensor]:
        """The four phases of `Round.guesses`, and the amplitude that goes with the first two."""
        problem, evidence, (to_phase, to_amplitude) = (
            self.problem,
            self.evidence,
            self.filters.unbind(1)[:2],
        )
        mask, chi = problem.on_sensor, problem.chi
        amplitude = self.values[:, 1]
        level = amplitude[..., *problem.sensor].mean((1, 2), keepdim=True)
        sources = _spread(*(step[:, 0] * mask for step in self.steps))
        images = torch.stack([sources, (amplitude - level) * mask, evidence.wanted], 1)
        sources, absorbed, wanted = fft.half_forward(images).unbind(1)
        local = chi / (chi + _CLEAR_BELOW_CHI[1] / 4)  # nothing wider is in the network's view
        phase = sources * (local / (self.laplacian + 1e-9))
        told = wanted * (evidence.response / (evidence.response**2 + 40 * self.laplacian + 0.05))
        guesses = [
            absorbed * (chi / (chi**2 + least**2) / (1 + chi**2)) for least in _CLEAR_BELOW_CHI
        ]
        phases = torch.stack(
            [phase, phase + told * to_phase, *(phase + each for each in guesses)], 1
        )
        absorptions = torch.stack([absorbed, absorbed + told * to_amplitude], 1) * local[:, None]
        return self._image(phases), self._image(absorptions)

    def features(self, phases: Tensor, absorptions: Tensor) -> Tensor:
        def seen(image: Tensor) -> Tensor:
            return image[..., *self.problem.sensor]

        def lengths(steps: list[Tensor], unit: float) -> Tensor:
            down, across = map(seen, steps)
            return down.square().addcmul_(across, across).div_(unit**2).add_(1e-4).log_().div_(4)

        amplitude = seen(self.values[:, 1:])
        parts = [
            _asinh(seen(phases) * 3) / 2,
            _asinh(seen(absorptions) * 100) / 2,
            seen(absorptions[:, :1]) * 3,
            lengths(_steps(phases[:, 1:]), _PHASE_STEP),
            lengths([step[:, :1] for step in self.steps], _PHASE_STEP),
            lengths([step[:, 1:] for step in self.steps], 5 * _AMPLITUDE_STEP),
            lengths(_steps(absorptions[:, 1:]), 5 * _AMPLITUDE_STEP),
            (seen(self.grain[:, None]) / _PHASE_STEP + 0.01).log() / 2,
            amplitude.clamp(0, 2) - 1,
            (seen(self.intensity[:, None]) + 0.1).log(),
            _asinh(seen(self.evidence.wanted[:, None])) / 2,
            torch.ones_like(amplitude),  # against the zeros beyond the edge
        ]
        return torch.cat(parts, 1)

    def conditions(self) -> Tensor:
        problem, width = self.problem, self.problem.cells[1]
        at = 0, max(width // 12, 1)
        frequency = at[1] / width
        fresnel = problem.chi[:, *at] / (math.pi * frequency**2 * FRESNEL_CELLS)
        response = self.evidence.response[:, *at] / (12 * frequency) ** 2
        count = torch.full_like(fresnel, 1 - 1 / len(problem.beyond[0]))
        noise = (problem.noise.flatten() / _AMPLITUDE_STEP).clamp(0.03, 30)
        return torch.stack(
            [fresnel.clamp(0.1, 3).log(), response.log1p() / 3, count, noise.log()], 1
        )

    def solved(self, outputs: Tensor, outside: Tensor, pause: Callable[[], None]) -> Tensor:
        """The spectrum of θ, by preconditioned conjugate gradients.

        For the phase and for the amplitude, `outputs` holds the weight of each cell's steps, the
        share of them to keep, and a surface whose steps are added to that. Last comes how far the
        frames are to be trusted there, as the linear model fails where the sample focuses.
        """
        problem, (rows, columns) = self.problem, self.problem.sensor
        height, width = problem.cells
        margins = columns.start, width - columns.stop, rows.start, height - rows.stop
        logits, kept, surface, trust = functional.pad(outputs, margins, "replicate").split(2, 1)
        trust = (2 * trust + 2).sigmoid() * problem.on_sensor
        noise = problem.noise[:, None] / len(problem.beyond[0]) ** 0.5
        sizes = torch.cat([torch.full_like(noise, _PHASE_STEP), _AMPLITUDE_STEP / 2 + noise], 1)
        inside = problem.on_sensor * problem.on_sensor.roll((-1, -1), (0, 1))
        logits = torch.lerp(outside[:, None, None], logits / 2, inside)
        weights = (_WEIGHT_RANGE * logits.tanh()).exp() / sizes**2
        dropped = 1 - inside * (2 * kept).sigmoid()
        wishes = (
            weights * (added * (inside * sizes * 3) - step * dropped)
            for added, step in zip(_steps(surface), self.steps, strict=True)
        )

        # Complex, or every product would first make them so.
        filters = self.filters + 0j

        def gathered(priors: Tensor, seen: Tensor) -> Tensor:
            if self.filters.shape[1] > 2:
                priors = torch.cat([priors, seen * trust], 1)
            return reduce(torch.add, (fft.half_forward(priors) * filters).unbind(1))

        def normal(theta: Tensor) -> Tensor:
            images = self._image(filters * theta[:, None])
            flows = (step.mul_(weights) for step in _steps(images[:, :2]))
            return gathered(_spread(*flows), images[:, 2:])

        typical = weights[..., rows, columns].mean((2, 3), keepdim=True).detach()
        curvature = (typical * self.filters[:, :2] ** 2).sum(1) * self.laplacian
        curvature = curvature + self.evidence.response**2
        inverse = torch.where(self.laplacian > 0, 1 / (curvature + 1e-12), 0) + 0j
        inverse[..., -1] = 0  # so that only the first column lacks a mirror image
        rest = gathered(_spread(*wishes), self.evidence.wanted[:, None])
        theta, direction = torch.zeros_like(rest), rest * inverse
        size = _dot(rest, direction)
        for _ in range(_SOLVER_STEPS):
            pause()
            response = normal(direction)
            length = size / _dot(direction, response)
            theta, rest = theta.addcmul(length, direction), rest.addcmul(-length, response)
            steepest, before = rest * inverse, size
            size = _dot(rest, steepest)
            direction = steepest.addcmul(size / before, direction)
        return theta


def _steps(image: Tensor) -> list[Tensor]:
    """To the next cell down, and across."""
    return [image.roll(-1, axis).sub_(image) for axis in (-2, -1)]


def _spread(down: Tensor, across: Tensor) -> Tensor:
    """The adjoint of `_steps`."""
    return down.roll(1, -2).sub_(down).add_(across.roll(1, -1)).sub_(across)


def _wrapped(angle: Tensor) -> Tensor:
    return angle.sub_((angle / (2 * math.pi)).round_(), alpha=2 * math.pi)


def _asinh(x: Tensor) -> Tensor:
    """torch's own is ten times slower on a CPU."""
    return x.square().add_(1).sqrt_().add_(x.abs()).log_().copysign_(x)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    """Of the real images with these half spectra, up to a factor."""
    products = torch.view_as_real(a) * torch.view_as_real(b)
    return (products.sum((1, 2, 3)) - products[:, :, 0].sum((1, 2)) / 2 + 1e-20)[:, None, None]
