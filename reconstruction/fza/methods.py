"""The FZA methods as registry entries."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.fza import admm, sampler
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.frames import binned_frames
from unlensed.reconstruction.fza.linear import kept_inverse
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.priors import load_prior
from unlensed.reconstruction.fza.settings import LinearSettings, SamplerSettings, VariationSettings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Image, Monitor, Step

_ITERATIONS, _LEVELS, _PUBLISHED_LEVELS = 200, 30, 1000
_START_SHARE = 0.25  # of a sampler's progress
_POOR_FIT = 3.0  # the misfit over the noise


def bp(shadows: Shadows, settings: LinearSettings, device: torch.device, monitor: Monitor) -> Image:
    frames, advice = binned_frames(shadows, device)
    inverse = kept_inverse(shadows, device)
    x, operator = inverse(frames - frames.mean((2, 3), keepdim=True)), inverse.operator
    return Image(_upright(x, operator, 1), advice=tuple(advice))


def _variation(
    shadows: Shadows,
    settings: VariationSettings,
    device: torch.device,
    monitor: Monitor,
    *,
    coupled: bool,
) -> Image:
    fit = Fit(shadows, device)
    most, watch = settings.iterations or _ITERATIONS, _watch(fit, monitor, 0, 1)
    x, report = admm.solve(
        fit, settings.strength, most, watch, coupled=coupled, refit=settings.refit
    )
    return _image(x, fit, report)


@torch.no_grad()
def _sampled(
    shadows: Shadows,
    settings: SamplerSettings,
    device: torch.device,
    monitor: Monitor,
    *,
    copies: int,
    data_weights: tuple[float, ...],
) -> Image:
    prior = load_prior(settings.weights, device)
    if prior.channels > 3 * copies:
        raise ValueError("a prior of six channels serves mldm-ii only")
    if settings.data_weights and settings.schedule != "published":
        raise ValueError("data weights belong to the published schedule")
    fit = Fit(shadows, device)
    start, _ = admm.solve(
        fit, 1, _ITERATIONS, _watch(fit, monitor, 0, _START_SHARE), refit=settings.refit
    )
    watch, seed = _watch(fit, monitor, _START_SHARE, 1), settings.seed
    if settings.schedule == "published":
        levels = settings.levels or _PUBLISHED_LEVELS
        weights = settings.data_weights or data_weights
        x = sampler.published(fit, prior, copies, levels, weights, seed, watch)
    else:
        levels = settings.levels or _LEVELS
        x = sampler.short(fit, start, prior, copies, levels, settings.strength, seed, watch)
    return _image(x, fit, {"network_calls": 2 * levels, "weights": prior.identity})


cs = partial(_variation, coupled=False)
colour_admm = partial(_variation, coupled=True)
lsgm = partial(_sampled, copies=1, data_weights=(1.0,))
mldm_i = partial(_sampled, copies=1, data_weights=(0.05, 1.0))
mldm_ii = partial(_sampled, copies=2, data_weights=(0.1, 1.5))


def _watch(fit: Fit, monitor: Monitor, start: float, end: float) -> Callable[[Tensor, float], None]:
    def watch(x: Tensor, share: float) -> None:
        fraction = start + (end - start) * share
        monitor(Step(fraction, fit.noise, lambda: Image(_upright(x, fit.operator, fit.scale))))

    return watch


def _image(x: Tensor, fit: Fit, report: dict[str, Any]) -> Image:
    advice = list(fit.advice)
    # A measured PSF has noise and errors of its own, so a misfit says little there.
    if poor := fit.is_modelled and fit.noise > max(_POOR_FIT * fit.white_noise, 0.02):
        advice.append(
            "The frames fit this geometry poorly. Check r1, the gap, the phases and their order, "
            "and that the object's size holds all the light."
        )
    planes = _upright(x, fit.operator, fit.scale)
    return Image(planes, report | fit.report(), tuple(advice), reliable=not poor)


def _upright(x: Tensor, operator: Operator, scale: float) -> Tensor:
    """On the whole sensor, and turned, as a plate's shadow moves against its source."""
    top, left = ((n - lit) // 2 for n, lit in zip(operator.shape, operator.support, strict=True))
    return functional.pad(x.flip(1, 2) * (scale / operator.gain), (left, left, top, top))
