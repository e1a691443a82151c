"""The FZA methods as registry entries."""

from functools import partial

import torch

from unlensed.reconstruction.fza import sampler
from unlensed.reconstruction.fza.priors import load_prior
from unlensed.reconstruction.fza.settings import LinearSettings, SamplerSettings, VariationSettings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.solving import fitted, image_of, linear_image, watching
from unlensed.reconstruction.result import Image, Monitor, within

_LEVELS, _PUBLISHED_LEVELS = 30, 1000
_START_SHARE = 0.25  # of a sampler's progress


def bp(shadows: Shadows, settings: LinearSettings, device: torch.device, monitor: Monitor) -> Image:
    return linear_image(shadows, device)


def _variation(
    shadows: Shadows,
    settings: VariationSettings,
    device: torch.device,
    monitor: Monitor,
    *,
    coupled: bool,
) -> Image:
    fit, x, report = fitted(
        shadows,
        device,
        monitor,
        settings.strength,
        settings.iterations,
        coupled=coupled,
        refit=settings.refit,
    )
    return image_of(x, fit, report)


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
    fit, start, _ = fitted(shadows, device, within(monitor, 0, _START_SHARE), refit=settings.refit)
    watch, seed = watching(fit, monitor, _START_SHARE, 1), settings.seed
    if settings.schedule == "published":
        levels = settings.levels or _PUBLISHED_LEVELS
        weights = settings.data_weights or data_weights
        x = sampler.published(fit, prior, copies, levels, weights, seed, watch)
    else:
        levels = settings.levels or _LEVELS
        x = sampler.short(fit, start, prior, copies, levels, settings.strength, seed, watch)
    return image_of(x, fit, {"network_calls": 2 * levels, "weights": prior.identity})


cs = partial(_variation, coupled=False)
colour_admm = partial(_variation, coupled=True)
lsgm = partial(_sampled, copies=1, data_weights=(1.0,))
mldm_i = partial(_sampled, copies=1, data_weights=(0.05, 1.0))
mldm_ii = partial(_sampled, copies=2, data_weights=(0.1, 1.5))
