"""Focus from how simple a sample can be and still cast the frame.

Two kinds of sample are fitted at each distance. The whole wave is modelled, so neither a cell's own
focus nor the bright spot behind a disc can pass for the sample. Each prior is quadratic up to its
scale and logarithmic beyond, so one sharp edge costs less than a blurred one.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.holography.focus_patches import blurred
from unlensed.reconstruction.holography.padding import pad
from unlensed.reconstruction.holography.propagation import Propagator
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Step

_MARGIN_PX, _AT_ONCE = 32, 4
_MEMORY, _MOMENTUM = 3, 0.85
_SHADOW_PX, _SHADOW, _BLACK, _LOST_SHARE = 4.0, 0.6, 0.1, 0.35
# Set on simulated cells, beads and discs, with real frames in view.
_CREASE_RAD, _CREASE_WEIGHT = 0.04, 1 / 32
_EDGE, _EDGE_WEIGHT, _GAIN_WEIGHT = 0.12, 1 / 8, 0.5
_STRONGEST_RAD, _LEAST_CURVATURE = 0.8, 0.003


class Trials:
    """A frame, and the optics from a few distances to it."""

    def __init__(
        self, amplitude: Tensor, optics: Optics, distances_um: Sequence[float], monitor: Monitor
    ) -> None:
        self.amplitude, self.optics, self.distances_um = amplitude, optics, distances_um
        height, width = (fft.fast_size(n + _MARGIN_PX) for n in amplitude.shape)
        self.grid, self._monitor = (height, width), monitor
        propagator = Propagator(self.grid, optics, amplitude.device)
        self._there = torch.stack([propagator.transfer(each) for each in distances_um])
        self._back = self._there.conj().resolve_conj()

    def back_propagated(self) -> Tensor:
        return fft.ifft_(fft.fft_(pad(self.amplitude, self.grid) + 0j) * self._back)

    def misfit_(self, field: Tensor) -> tuple[Tensor, Tensor]:
        """And its gradient, in the field's place."""
        self._monitor(Step(0))
        height, width = self.amplitude.shape
        wave = fft.ifft_(fft.fft_(field).mul_(self._there))
        wave[:, height:], wave[:, :, width:] = 0, 0
        real, imaginary = wave.real[:, :height, :width], wave.imag[:, :height, :width]
        modelled = (real * real).addcmul_(imaginary, imaginary).add_(1e-9).sqrt_()
        excess = modelled - self.amplitude
        share = torch.div(excess, modelled, out=modelled)
        real *= share
        imaginary *= share
        return excess.square_().sum((1, 2)) / 2, fft.ifft_(fft.fft_(wave).mul_(self._back))


Kind = Callable[[Trials, int], Tensor]
"""The misfit and prior that so many iterations reach at each distance."""


class Patch:
    """A small part of a frame, with the unevenness of its light taken out."""

    def __init__(self, intensity: Tensor, optics: Optics, monitor: Monitor) -> None:
        self._intensity, self.optics, self._monitor = intensity / _light(intensity), optics, monitor

    def costs(self, kind: Kind, distances_um: np.ndarray, iterations: int) -> np.ndarray:
        """As logarithms."""
        amplitude, costs = self._intensity.sqrt(), []
        for start in range(0, len(distances_um), _AT_ONCE):
            some_um = distances_um[start : start + _AT_ONCE].tolist()
            costs.append(kind(Trials(amplitude, self.optics, some_um, self._monitor), iterations))
        return torch.cat(costs).add_(1e-12).log_().cpu().numpy()

    def is_opaque(self) -> bool:
        """Whether it has a shadow that holds next to no light."""
        return bool(blurred(self._intensity, 2).min() < _BLACK)

    def is_shaded(self) -> bool:
        """Whether much of its contrast is light that is lost, and not just moved."""
        smooth = blurred(self._intensity, 1.5)
        loss = smooth.median() - smooth
        return bool(loss.mean() > _LOST_SHARE * loss.abs().mean())


def compact(trials: Trials, iterations: int) -> Tensor:
    """A sample that is flat but for a few edges, and that nowhere adds light."""
    x = torch.view_as_real(trials.back_propagated()).movedim(3, 0).contiguous()
    ahead = x.clone()
    for count in range(iterations):
        # Nearly quadratic at first, or the twin image's fringes would be kept as edges.
        scale = _EDGE * max(4 ** (1 - 2 * count / iterations), 1)
        misfit, slope = trials.misfit_(torch.complex(*ahead))
        ahead[0] -= slope.real
        ahead[1] -= slope.imag
        down, across = (ahead.roll(-1, axis).sub_(ahead) for axis in (2, 3))
        excess = (down * down).addcmul_(across, across).sum(0).div_(scale**2).add_(1)
        down, across = down.div_(excess), across.div_(excess)
        outflow = down.roll(1, 2).sub_(down).add_(across.roll(1, 3)).sub_(across)
        ahead.sub_(outflow, alpha=_EDGE_WEIGHT)
        amplitude = (ahead[0] * ahead[0]).addcmul_(ahead[1], ahead[1]).clamp_(min=1).sqrt_()
        ahead *= amplitude.reciprocal().mul_(_GAIN_WEIGHT).add_(1 - _GAIN_WEIGHT)
        x, ahead = ahead, x.lerp_(ahead, 1 + _MOMENTUM)
    prior = _EDGE_WEIGHT * _EDGE**2 * excess.log_() + _GAIN_WEIGHT * (amplitude - 1).square_()
    return misfit + prior.sum((1, 2)) / 2


def clear(trials: Trials, iterations: int) -> Tensor:
    """A sample that only delays the light, by a phase that is smooth but for a few creases."""
    optics, (height, width), device = trials.optics, trials.grid, trials.amplitude.device
    trials.amplitude = trials.amplitude / trials.amplitude.square().mean().add_(1e-9).sqrt_()
    fy = torch.fft.fftfreq(height, device=device)[:, None]
    fx = torch.fft.rfftfreq(width, device=device)
    turn = math.pi * optics.medium_wavelength_um * (fy**2 + fx**2) / optics.pitch_um**2
    contrast = torch.stack([turn * each for each in trials.distances_um]).clamp_(max=_STRONGEST_RAD)
    laplacian = 4 * ((math.pi * fy).sin() ** 2 + (math.pi * fx).sin() ** 2)
    # Broad phase hardly shows in a frame, so it needs far longer steps.
    gain = (contrast**2 + _CREASE_WEIGHT * laplacian**2 + _LEAST_CURVATURE).rsqrt()

    def scaled(images: Tensor) -> Tensor:
        filtered: Tensor = torch.fft.irfft2(torch.fft.rfft2(images).mul_(gain), trials.grid)
        return filtered

    def cost_of(unknowns: Tensor) -> tuple[Tensor, Tensor]:
        phase = scaled(unknowns)
        cosine, sine = phase.cos(), phase.sin()
        misfit, slope = trials.misfit_(torch.complex(cosine, sine))
        bend = _laplacian(phase)
        excess = (bend / _CREASE_RAD).square_().add_(1)
        gradient = cosine.mul_(slope.imag).addcmul_(sine, slope.real, value=-1)
        gradient.add_(_laplacian(bend.div_(excess)), alpha=_CREASE_WEIGHT)
        prior = _CREASE_WEIGHT * _CREASE_RAD**2 / 2 * excess.log_().sum((1, 2))
        return misfit + prior, scaled(gradient)

    return _least(cost_of, torch.zeros((len(gain), height, width), device=device), iterations)


def _light(intensity: Tensor) -> Tensor:
    """What would fall there with no sample: a broad average that leaves out the shadows."""
    level = blurred(intensity, _SHADOW_PX)
    lit, broad_px = (level > _SHADOW * level.quantile(0.8)).float(), max(level.shape) / 3
    return (blurred(intensity * lit, broad_px) + 1e-9) / (blurred(lit, broad_px) + 1e-9)


def _laplacian(images: Tensor) -> Tensor:
    total = images.roll(1, 1).add_(images.roll(-1, 1)).add_(images.roll(1, 2))
    return total.add_(images.roll(-1, 2)).sub_(images, alpha=4)


def _least(
    cost_of: Callable[[Tensor], tuple[Tensor, Tensor]], x: Tensor, iterations: int
) -> Tensor:
    """L-BFGS on each image apart, which torch's own cannot do. A step that fails is shortened."""

    def dot(one: Tensor, other: Tensor) -> Tensor:
        product: Tensor = torch.linalg.vecdot(one.flatten(1), other.flatten(1))
        return product[:, None, None]

    cost, gradient = cost_of(x)
    history: list[tuple[Tensor, Tensor, Tensor]] = []
    scale = torch.ones_like(cost)[:, None, None]
    length = scale / 2
    for _ in range(iterations):
        step, shares = gradient.clone(), []
        for moved, turned, inverse in reversed(history):
            shares.append(inverse * dot(moved, step))
            step.addcmul_(turned, shares[-1], value=-1)
        step *= scale
        for (moved, turned, inverse), share in zip(history, reversed(shares), strict=True):
            step.addcmul_(moved, share - inverse * dot(turned, step))
        trial, turned = cost_of(x + step.mul_(-length))
        curvature = dot(step, turned.sub_(gradient))
        convex, better = curvature > 1e-12, (trial < cost)[:, None, None]
        history = [*history[1 - _MEMORY :], (step, turned, torch.where(convex, 1 / curvature, 0))]
        scale = torch.where(convex, curvature / dot(turned, turned), scale)
        x.addcmul_(step, better.float())
        gradient.addcmul_(turned, better.float())
        cost = torch.minimum(cost, trial)
        length = torch.where(better, (2 * length).clamp(max=1), 0.3 * length)
    return cost
