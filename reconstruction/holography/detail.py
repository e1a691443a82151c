"""Finding the detail that the pixels, a mosaic's gaps or a wide source hide from a plain fit.

The constants were set on a simulated chart and cells, and on two real stacks binned 2 × 2.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.spectral import as_planes
from unlensed.reconstruction.core.total_variation import SmoothVariation, laplacian_response
from unlensed.reconstruction.geometry import FrameGeometry
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.pose_steps import PoseSteps, anchored_
from unlensed.reconstruction.holography.readout import is_blurred, lit_share, pixel_contrast
from unlensed.reconstruction.holography.resolution import confirmed_um
from unlensed.reconstruction.result import Monitor, Step

_WEIGHT_A_VARIANCE, _ROUNDING_A_NOISE = 20, 1.4
_LEAST_NOISE, _MOST_NOISE = 0.002, 0.05
_MOMENTUM, _STEP = 0.85, 1.25  # momentum is stable up to a step of 4 / 3
_LEAST_CURVATURE = 0.03  # a strong sample mixes frequencies, so none goes wholly unread
_ITERATIONS = {1: 16, 2: 14, 3: 26, 4: 28}
_GAP_ITERATIONS = 2  # times as many, as each frame of a mosaic pulls less
_POSE_ITERATIONS = 2, 4, 6, 8  # until they settle
_HELD_OUT_SHARE = 0.65  # of the iterations


@dataclass(frozen=True)
class DetailPlan:
    upsample: int
    weight: float
    """τ, of total variation."""
    rounding: float
    """δ, the step between neighbours below which total variation smooths as a square would."""
    iterations: int
    align: bool
    holds_out: bool = True

    @classmethod
    def of(
        cls,
        measurement: Measurement,
        upsample: int,
        misfit: float,
        noise: float,
        *,
        weight_share: float = 1.0,
        iterations: int | None = None,
        align: bool = True,
    ) -> "DetailPlan":
        """From what a plain fit leaves unexplained, and the part of that which is white."""
        if lit_share(measurement) < 1:  # interpolation has smoothed the noise
            noise = misfit
        noise = min(max(noise, _LEAST_NOISE), _MOST_NOISE)
        count = len(measurement.planes)
        usual = _ITERATIONS[upsample] * (_GAP_ITERATIONS if lit_share(measurement) < 1 else 1)
        return cls(
            upsample,
            weight_share * _WEIGHT_A_VARIANCE * noise**2 * upsample / count,
            _ROUNDING_A_NOISE * noise / upsample,
            iterations or usual,
            align and count > 1,
        )


@dataclass(frozen=True)
class Detail:
    planes: Tensor
    """Over the sensor."""
    residual: float
    resolution_um: float | None
    geometries: Sequence[FrameGeometry]


def hides_detail(measurement: Measurement) -> bool:
    """Whether there is more to find even on its own pixels."""
    return lit_share(measurement) < 1 or is_blurred(measurement)


def detailed(model: ForwardModel, start: Tensor, plan: DetailPlan, monitor: Monitor) -> Detail:
    """Minimise f(x) + τ Σ √(|∇x|² + δ²) from this spectrum, which it overwrites.

    Each frequency takes the longest step that is safe for it, so that fringes which are barely
    read converge with the rest. The middle frame is held out at first, to test the others' detail.
    """
    count, device = len(model.planes), start.device
    contrast = pixel_contrast(model.measurement.optics, model.upsample, model.grid, device)
    steps = _steps(model, contrast, plan)
    poses = PoseSteps(model, contrast) if plan.align else None
    variation = SmoothVariation((2, *model.grid), plan.rounding, device)
    x, ahead, field = start, *(fft.complex_zeros(model.grid, device) for _ in range(2))
    ahead.copy_(x)
    held_out, resolution_um = ([count // 2] if count > 1 and plan.holds_out else []), None
    for done in range(plan.iterations):
        model.pause = partial(monitor, Step(done / plan.iterations))
        frames = [index for index in range(count) if index not in held_out]
        inspect = poses.inspect if poses and done + 1 in _POSE_ITERATIONS else None
        if inspect and held_out:
            model.gradient(ahead, held_out, inspect=inspect)
        gradient, misfit = model.gradient(ahead, frames, inspect=inspect)
        pull = model.spectrum_of(variation.gradient(as_planes(model.to_field_(field.copy_(ahead)))))
        _real(gradient).add_(_real(pull), alpha=plan.weight * len(frames))
        _real(ahead).addcmul_(_real(gradient), steps, value=-1 / len(frames))
        _real(x).lerp_(_real(ahead), 1 + _MOMENTUM * (done > 0))
        x, ahead = ahead, x
        if poses and inspect and not poses.step():
            poses = None
        if held_out and done + 1 >= _HELD_OUT_SHARE * plan.iterations:
            resolution_um = confirmed_um(model, x, held_out.pop())
    geometries = anchored_(model, x)
    return Detail(
        model.crop(as_planes(model.to_field_(x))), float(misfit), resolution_um, geometries
    )


def _steps(model: ForwardModel, contrast: Tensor, plan: DetailPlan) -> Tensor:
    """For both parts of each frequency.

    Frequencies that the pixels confuse may all pull one way, which bounds the curvature at one of
    them by its contrast times the sum of theirs. A source's blur is left out: a steep sample
    turns its light aside, and so brings blurred frequencies back into view.
    """
    (height, width), factor = model.grid, model.upsample
    aliases = contrast.view(factor, height // factor, factor, width // factor)
    curvature = (aliases * aliases.sum((0, 2), keepdim=True)).view(height, width)
    curvature.add_(_LEAST_CURVATURE).div_(_STEP * model.step)
    curvature.add_(
        laplacian_response(model.grid, contrast.device), alpha=plan.weight / plan.rounding
    )
    return curvature.reciprocal_()[..., None].expand(-1, -1, 2).contiguous()


def _real(spectrum: Tensor) -> Tensor:
    """torch is several times faster on these than on complex numbers."""
    return torch.view_as_real(spectrum)
