"""The FZA methods as registry entries."""

from functools import partial

import torch

from unlensed.reconstruction.fza.mldm import sampled
from unlensed.reconstruction.fza.settings import LinearSettings, VariationSettings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.solving import fitted, image_of, linear_image
from unlensed.reconstruction.result import Image, Monitor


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


cs = partial(_variation, coupled=False)
colour_admm = partial(_variation, coupled=True)
lsgm = partial(sampled, copies=1, data_weights=(1.0,))
mldm_i = partial(sampled, copies=1, data_weights=(0.05, 1.0))
mldm_ii = partial(sampled, copies=2, data_weights=(0.1, 1.5))
