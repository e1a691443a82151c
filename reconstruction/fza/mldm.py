"""LSGM, MLDM-I and MLDM-II: which prior and schedule to run, and following a live scene."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.following import carried
from unlensed.reconstruction.fza import admm, sampler, unrolled
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.noise import noise_of
from unlensed.reconstruction.fza.priors import Prior, load_prior
from unlensed.reconstruction.fza.settings import SamplerSettings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.solving import fitted, image_of, watching
from unlensed.reconstruction.networks.recurrent_denoiser import STEPS
from unlensed.reconstruction.result import Image, Monitor, within

_LEVELS, _PUBLISHED_LEVELS = 16, 1000
_LIVE_LEVELS, _LIVE_ITERATIONS = 4, 8
_LEVELS_A_PASS = 8  # of the six-channel prior
_START_SHARE, _SAMPLER_SHARE = 0.25, 0.7  # of the progress
# Tuned on photographs that the priors never saw, on charts and on points.
_LEAST_OF_START, _SLIGHT_NOISE = 0.2, 0.008
_POINT_OVER_WHITE = 1.5
_MOST_MISFIT_CHANGE = 0.12  # in its log, before a live scene is fitted anew


@dataclass(frozen=True)
class _Followed:
    """What later live frames take over. No picture is, so none can leave a ghost."""

    key: Hashable
    fit: Fit
    noise: Tensor
    misfit: float


@torch.no_grad()
def sampled(
    shadows: Shadows,
    settings: SamplerSettings,
    device: torch.device,
    monitor: Monitor,
    *,
    copies: int,
    data_weights: tuple[float, ...],
) -> Image:
    prior = load_prior(settings.weights, device, "prior" if copies == 1 else "prior-ii")
    if copies == 1 and (prior.channels == 6 or prior.recurrent):
        raise ValueError("a prior of six channels serves mldm-ii only")
    if settings.data_weights and settings.schedule != "published":
        raise ValueError("data weights belong to the published schedule")
    store = carried() if settings.schedule == "short" else None
    key = store is not None and (shadows.bench_key, settings, device, copies)
    last: _Followed | None = store.get("mldm") if store else None
    if last and last.key == key:
        fit = last.fit.following(shadows)
        start, _ = admm.solve(fit, 1, _LIVE_ITERATIONS, lambda x, share: None, refit=False)
        levels, watch = settings.levels or _LIVE_LEVELS, watching(fit, monitor, 0, 1)
        x, calls = _short(
            fit, last.noise * fit.noise, start, prior, copies, levels, settings, watch
        )
        misfit = fit.misfit(x)
        if abs(math.log(_spread(misfit, fit) / last.misfit)) < _MOST_MISFIT_CHANGE:
            return image_of(x, fit, {"network_calls": calls, "weights": prior.identity}, misfit)
    fit, start, _ = fitted(shadows, device, within(monitor, 0, _START_SHARE), refit=settings.refit)
    watch, noise = watching(fit, monitor, _START_SHARE, 1), noise_of(fit, start)
    if settings.schedule == "published":
        levels, weights = (
            settings.levels or _PUBLISHED_LEVELS,
            settings.data_weights or data_weights,
        )
        x = sampler.published(fit, noise, prior, copies, levels, weights, settings.seed, watch)
        calls = 2 * levels
    else:
        levels = settings.levels or _LEVELS
        x, calls = _short(fit, noise, start, prior, copies, levels, settings, watch)
    misfit = fit.misfit(x)
    if store is not None:
        store["mldm"] = _Followed(key, fit, noise / fit.noise, _spread(misfit, fit))
    return image_of(x, fit, {"network_calls": calls, "weights": prior.identity}, misfit)


def _short(
    fit: Fit,
    noise: Tensor,
    start: Tensor,
    prior: Prior,
    copies: int,
    levels: int,
    settings: SamplerSettings,
    watch: admm.Watch,
) -> tuple[Tensor, int]:
    """The picture, and the count of network calls."""
    strength, seed = settings.strength, settings.seed
    if not prior.recurrent:
        x = sampler.short(fit, noise, start, prior, copies, levels, strength, seed, watch)
        return _leaning_on(start, x, noise), 2 * levels
    # The two networks err differently, so their mean is better than either.
    first, second = _within(watch, 0, _SAMPLER_SHARE), _within(watch, _SAMPLER_SHARE, 1)
    x = sampler.short(fit, noise, start, prior, 1, levels, strength, seed, first)
    problem = unrolled.Problem(fit.operator, fit.frames, math.sqrt(strength) * noise[None])
    passes = math.ceil(levels / _LEVELS_A_PASS)
    x.lerp_(unrolled.mean_of_passes(prior.recurrent, problem, start, passes, seed, second), 0.5)
    return _leaning_on(start, x, noise), 2 * levels + passes * STEPS


def _leaning_on(start: Tensor, x: Tensor, noise: Tensor) -> Tensor:
    """Partly ADMM's picture, and wholly so where a prior of photographs has nothing to add: at
    points far above white, and if the frames have next to no noise."""
    points = (start.amax(0, keepdim=True) - _POINT_OVER_WHITE).clamp_(0, 1)
    clean = 1 / (1 + (noise.max() / _SLIGHT_NOISE) ** 4)
    share = functional.max_pool2d(points, 3, 1, 1).maximum(clean).clamp_(min=_LEAST_OF_START)
    return x.lerp_(start, share)


def _within(watch: admm.Watch, start: float, end: float) -> admm.Watch:
    return lambda x, share: watch(x, start + (end - start) * share)


def _spread(misfit: Tensor, fit: Fit) -> float:
    """Over the noise that the fit expects."""
    return float(misfit.square().mean().sqrt()) / fit.noise + 1e-9
