"""LSGM, MLDM-I and MLDM-II: which prior and schedule to run, and following a live scene."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import torch
from torch import Tensor

from unlensed.reconstruction.following import carried
from unlensed.reconstruction.fza import admm, sampler
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.noise import noise_of
from unlensed.reconstruction.fza.priors import Prior, load_prior
from unlensed.reconstruction.fza.settings import SamplerSettings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.solving import fitted, image_of, watching
from unlensed.reconstruction.result import Image, Monitor, within

_LEVELS, _PUBLISHED_LEVELS = 16, 1000
_LIVE_LEVELS, _LIVE_ITERATIONS = 4, 8
_START_SHARE = 0.25  # of the progress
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
    prior = load_prior(settings.weights, device)
    if prior.channels > 3 * copies:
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
        x = _short(fit, last.noise * fit.noise, start, prior, copies, levels, settings, watch)
        if abs(math.log(_misfit(fit, x) / last.misfit)) < _MOST_MISFIT_CHANGE:
            return image_of(x, fit, {"network_calls": 2 * levels, "weights": prior.identity})
    fit, start, _ = fitted(shadows, device, within(monitor, 0, _START_SHARE), refit=settings.refit)
    watch, noise = watching(fit, monitor, _START_SHARE, 1), noise_of(fit, start)
    if settings.schedule == "published":
        levels = settings.levels or _PUBLISHED_LEVELS
        weights = settings.data_weights or data_weights
        x = sampler.published(fit, noise, prior, copies, levels, weights, settings.seed, watch)
    else:
        levels = settings.levels or _LEVELS
        x = _short(fit, noise, start, prior, copies, levels, settings, watch)
    if store is not None:
        store["mldm"] = _Followed(key, fit, noise / fit.noise, _misfit(fit, x))
    return image_of(x, fit, {"network_calls": 2 * levels, "weights": prior.identity})


def _short(
    fit: Fit,
    noise: Tensor,
    start: Tensor,
    prior: Prior,
    copies: int,
    levels: int,
    settings: SamplerSettings,
    watch: admm.Watch,
) -> Tensor:
    strength, seed = settings.strength, settings.seed
    return sampler.short(fit, noise, start, prior, copies, levels, strength, seed, watch)


def _misfit(fit: Fit, x: Tensor) -> float:
    """Over the noise that the fit expects."""
    return float(fit.misfit(x).square().mean().sqrt()) / fit.noise + 1e-9
