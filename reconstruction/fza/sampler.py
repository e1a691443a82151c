"""MLDM: predictor-corrector sampling of the variance-exploding SDE, with the data after each step.

The state is one copy of the picture (MLDM-I, LSGM), or two that each see half of the phases and
meet only in the prior (MLDM-II).
"""

import math
from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.fza.admm import Watch
from unlensed.reconstruction.fza.consistency import Consistency
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.noise import white_equivalent
from unlensed.reconstruction.fza.priors import Prior
from unlensed.reconstruction.fza.variation import ColourVariation

# Tuned on photographs that the prior never saw, bright and dim, at the published geometry.
_LAST_LEVEL, _FIRST_OVER_LAST = 0.15, 3.2  # the last σ is this times the root of the noise
# The prior against the data: 1 would suit a perfect denoiser, and ours is less so in heavy noise.
_TRUST, _TRUST_POWER, _MOST_TRUST = 0.24, -0.2, 0.8
_UNSEEN_POWER, _VARIATION = 2.3, 0.01  # times the noise, and times the last σ
_BRIGHTEST = 1.4  # that the prior is shown
_AVERAGED_SHARE, _SETTLING_STEPS = 0.7, 4
_PUBLISHED_SIGMAS, _PUBLISHED_SNR, _PUBLISHED_TV = (0.6, 0.01), 0.16, 0.1
_LAST_OVER_NOISE, _POWER_STEPS = 1.4, 8


def phase_groups(phases: int, copies: int) -> list[slice]:
    """Which phases each copy sees. Of four, one copy gets the sines and one the cosines."""
    if copies == 1 or phases == 1:
        return [slice(None)] * copies
    return [slice(0, None, 2), slice(1, None, 2)]


def short(
    fit: Fit,
    colour_noise: Tensor,
    start: Tensor,
    prior: Prior,
    copies: int,
    levels: int,
    strength: float,
    seed: int,
    watch: Watch,
) -> Tensor:
    """From a picture that is nearly right, over a few low levels of noise.

    The noisy state is m = x + u: a picture that fits the data, and the noise u = −σ² s(m, σ) that
    the score last found. The predictor is the probability-flow step, which shrinks u to the next
    level, and the corrector takes another step at that level. The data step aims at Den(m) − u, as
    in ADMM, so that it has no bias. u lies where the data has noise, so fresh noise is added at the
    frequencies that the plates do not pass. The answer is the mean of the later estimates.
    """
    generator = torch.Generator(start.device).manual_seed(seed)
    groups = phase_groups(len(fit.frames), copies)
    pulls = [Consistency(fit.operator, fit.frames, start, group) for group in groups]
    shared = copies if len(fit.frames) == 1 else 1  # then each copy counts the same data
    spread = white_equivalent(colour_noise, len(start))
    trust = strength * min(_TRUST * spread**_TRUST_POWER, _MOST_TRUST)
    unseen = _UNSEEN_POWER * spread
    last = _LAST_LEVEL * math.sqrt(spread * copies)
    sigmas = np.repeat(last * _FIRST_OVER_LAST ** np.linspace(1, 0, levels) ** 2, 2).tolist()
    excess = max(float(start.max()) / _BRIGHTEST, 1)  # points and thin lines lie far above white
    clean = start.expand(copies, *start.shape)
    noise = start.new_zeros(copies, *start.shape)
    total, averaged = torch.zeros_like(start), 0
    variation = ColourVariation(start)
    for step, (before, sigma) in enumerate(pairwise([sigmas[0], *sigmas])):
        noise *= sigma / before
        mu = shared * trust * (spread / sigma) ** 2
        fitting = [pull.pulled(aim, mu, 1) for pull, aim in zip(pulls, clean - noise, strict=True)]
        state = torch.stack(fitting).add_(noise)
        fresh = fit.operator.roughly_solved(_normal(state, generator), unseen)
        seen = fresh.mul_(unseen * sigma).add_(state).div_(excess)
        clean = prior.denoised(seen, sigma / excess, step).clamp(min=0).mul_(excess)
        noise = state - clean
        if step >= max((1 - _AVERAGED_SHARE) * len(sigmas), min(_SETTLING_STEPS, levels)):
            total, averaged = total + clean.mean(0), averaged + 1
        watch(clean.mean(0), (step + 1) / len(sigmas))
    return variation(total / averaged, _VARIATION * sigmas[-1]).clamp_(min=0)


def published(
    fit: Fit,
    colour_noise: Tensor,
    prior: Prior,
    copies: int,
    levels: int,
    weights: Sequence[float],
    seed: int,
    watch: Watch,
) -> Tensor:
    """The released programs' loop, from pure noise, but on the physical operator.

    Its data step is x + Σ vₖ Aₖᵀ(yₖ − Aₖ x), with each Aₖ scaled to a largest gain of 1. Noise
    enters only through the data, and TV acts only on the picture that is shown.
    """
    operator, phases, turns = fit.operator, len(fit.frames), count()
    generator = torch.Generator(operator.device).manual_seed(seed)
    groups = phase_groups(phases, copies)
    steps = [weights[k % len(weights)] for k in range(phases)]
    gains = fit.frames.new_tensor(
        [v / _largest_gain(fit, k, generator) for k, v in enumerate(steps)]
    )
    gains = gains[:, None, None, None] / math.ceil(phases / 2)  # a pair of phases passes everything

    def fitted(state: Tensor, frames: Tensor) -> Tensor:
        casts = (operator.forward(x, g) for x, g in zip(state, groups, strict=True))
        pulls = (
            operator.adjoint((frames[g] - cast) * gains[g], g)
            for cast, g in zip(casts, groups, strict=True)
        )
        return state + torch.stack(list(pulls))

    def score(state: Tensor, sigma: float) -> Tensor:
        return (prior.denoised(state, sigma, next(turns)) - state) / sigma**2

    # Below the data's own noise the prior no longer removes it, and the data steps pile it up.
    spread = white_equivalent(colour_noise, len(fit.first_picture))
    last = max(_PUBLISHED_SIGMAS[1], _LAST_OVER_NOISE * spread)
    shares = fit.frames.new_tensor([sum(steps[group]) for group in groups])[:, None, None, None]
    sigmas = np.geomspace(max(_PUBLISHED_SIGMAS[0], 3 * last), last, levels).tolist()
    variation = ColourVariation(fit.first_picture, coupled=False)
    state = sigmas[0] * _normal(fit.first_picture.expand(copies, -1, -1, -1), generator)
    for done, (sigma, lower) in enumerate(pairwise([*sigmas, 0]), 1):
        noisy = fit.frames + sigma * operator.forward(_normal(state[0], generator))
        state = fitted(state + (sigma**2 - lower**2) * score(state, sigma), noisy)
        slope = score(fitted(state, fit.frames), sigma)
        state = fitted(state + 2 * _PUBLISHED_SNR**2 / slope.square().mean() * slope, noisy)
        watch((state * shares).sum(0) / shares.sum(), done / levels)
    picture = (fitted(state, fit.frames) * shares).sum(0) / shares.sum()
    return variation(picture, _PUBLISHED_TV * fit.noise).clamp_(min=0)


def _largest_gain(fit: Fit, phase: int, generator: torch.Generator) -> float:
    """Of AₖᵀAₖ, by power iteration."""
    x = _normal(fit.first_picture, generator)
    for _ in range(_POWER_STEPS):
        x = fit.operator.normal(x / x.norm(), slice(phase, phase + 1))
    return float(x.norm())


def _normal(like: Tensor, generator: torch.Generator) -> Tensor:
    return torch.randn(like.shape, generator=generator, device=like.device)
