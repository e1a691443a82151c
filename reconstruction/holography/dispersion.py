"""One sample under several wavelengths: it absorbs alike, and its phase goes as 1 / wavelength."""

import math

import torch
from torch import Tensor

from unlensed.reconstruction.core import fft, spectral
from unlensed.reconstruction.core.total_variation import laplacian_response

_DARK = 0.2  # of the clear amplitude; the phase of darker points is mostly noise


class Dispersion:
    """A field, and those at other wavelengths. A ratio is its own wavelength over theirs."""

    def __init__(self, field: Tensor) -> None:
        self._field, self._phase = field, unwrapped(field)
        self._direction = field.sgn()

    def field(self, ratio: float) -> Tensor:
        return self._field * spectral.phasor(self._phase * (ratio - 1))

    def pulled_back(self, gradient: Tensor, ratio: float) -> Tensor:
        """From a gradient by `field(ratio)` to the gradient by the field itself."""
        polar = gradient * spectral.phasor(self._phase * -ratio)
        return torch.complex(polar.real, polar.imag * ratio).mul_(self._direction)


def unwrapped(field: Tensor) -> Tensor:
    """The phase of a field that repeats, with the whole turns that least squares gives it."""
    height, width = field.shape
    phase = torch.atan2(field.imag.contiguous(), field.real.contiguous())
    lit = spectral.power(field).div_(_DARK**2).clamp_(max=1)
    curvature = torch.zeros_like(phase)
    for axis in (0, 1):
        step = phase.roll(-1, axis).sub_(phase)
        step.sub_(_whole_turns(step)).mul_(lit.minimum(lit.roll(-1, axis)))
        curvature.add_(step.roll(1, axis)).sub_(step)
    laplacian = laplacian_response((height, width), field.device)[:, : width // 2 + 1]
    inverse = torch.where(laplacian > 0, 1 / laplacian, 0)
    smooth = fft.half_backward(fft.half_forward(curvature).mul_(inverse), (height, width))
    apart = smooth.sub_(phase)
    return phase.add_(_whole_turns(apart.sub_(spectral.phasor(apart[::4, ::4]).sum().angle())))


def _whole_turns(angle: Tensor) -> Tensor:
    return (angle / (2 * math.pi)).round_().mul_(2 * math.pi)
