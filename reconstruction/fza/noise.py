"""The noise that is really in the frames, which is seldom white or the same in every colour."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.fza.fit import Fit

_BROAD_PX = 3  # the plates pass little that is finer than this
_MOST_RATIO = 8.0


def noise_of(fit: Fit, x: Tensor) -> Tensor:
    """`colour_noise` of what this picture leaves, with the fit's allowance for overfitting."""
    misfit = fit.misfit(x)
    return colour_noise(misfit.mul_(fit.noise / (misfit.square().mean().sqrt() + 1e-30)))


def white_equivalent(noise: Tensor, colours: int) -> float:
    """The σ to give a denoiser that knows only white noise, so that it takes none for texture."""
    return float(noise.max()) / math.sqrt(3 / colours)


def colour_noise(misfit: Tensor) -> Tensor:
    """The spread along grey and along each chroma, as (..., 2), of (phase, ..., colour, y, x).

    For white noise both are its σ. What the colours share, such as a mono camera's fixed pattern,
    lies along grey, where it is √3 times as strong; a mono frame is the extreme of that. Noise that
    neighbouring pixels share counts as the white noise that would hide as much of the picture.
    """
    broad = functional.avg_pool2d(misfit.flatten(0, -3), _BROAD_PX) * _BROAD_PX
    broad = broad.diff(dim=-1).diff(dim=-2) / 2  # smooth errors of the model make no texture
    noise = torch.maximum(_spreads(misfit), _spreads(broad.unflatten(0, misfit.shape[:-2])))
    return noise.maximum(noise.amax(-1, keepdim=True) / _MOST_RATIO)


def _spreads(misfit: Tensor) -> Tensor:
    grey = misfit.mean(-3, keepdim=True)
    parts = math.sqrt(3) * grey, math.sqrt(1.5) * (misfit - grey)
    return torch.stack([part.square().mean((0, -3, -2, -1)) for part in parts], -1).sqrt()
