"""From frames to a fitted model and its picture, which every iterative method starts with."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.fza import admm
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Image, Monitor, Step

_ITERATIONS = 200
_POOR_FIT = 3.0  # the misfit over the noise


def fitted(
    shadows: Shadows,
    device: torch.device,
    monitor: Monitor,
    strength: float = 1,
    iterations: int | None = None,
    *,
    coupled: bool = True,
    refit: bool = True,
) -> tuple[Fit, Tensor, dict[str, Any]]:
    """The model that explains the frames, its picture by total variation, and ADMM's report."""
    fit = Fit(shadows, device)
    watch = watching(fit, monitor, 0, 1)
    x, report = admm.solve(
        fit, strength, iterations or _ITERATIONS, watch, coupled=coupled, refit=refit
    )
    return fit, x, report


def watching(
    fit: Fit, monitor: Monitor, start: float, end: float
) -> Callable[[Tensor, float], None]:
    def watch(x: Tensor, share: float) -> None:
        fraction = start + (end - start) * share
        monitor(Step(fraction, fit.noise, lambda: Image(upright(x, fit.operator, fit.scale))))

    return watch


def image_of(x: Tensor, fit: Fit, report: dict[str, Any]) -> Image:
    advice = list(fit.advice)
    # A measured PSF has noise and errors of its own, so a misfit says little there.
    if poor := fit.is_modelled and fit.noise > max(_POOR_FIT * fit.white_noise, 0.02):
        advice.append(
            "The frames fit this geometry poorly. Check r1, the gap, the phases and their order, "
            "and that the object's size holds all the light."
        )
    planes = upright(x, fit.operator, fit.scale)
    return Image(planes, report | fit.report(), tuple(advice), reliable=not poor)


def upright(x: Tensor, operator: Operator, scale: float) -> Tensor:
    """On the whole sensor, and turned, as a plate's shadow moves against its source."""
    top, left = ((n - lit) // 2 for n, lit in zip(operator.shape, operator.support, strict=True))
    return functional.pad(x.flip(1, 2) * (scale / operator.gain), (left, left, top, top))
