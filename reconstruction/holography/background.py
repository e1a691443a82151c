"""The light that no sample has touched."""

import torch
from torch.nn import functional

from unlensed.reconstruction.compute import zeros

_DIMMEST = 0.3


def with_clear_background(planes: torch.Tensor) -> torch.Tensor:
    """Intensities leave the overall phase open, so the background's is made zero."""
    sample = torch.complex(*planes[:, ::4, ::4])
    mean = sample.mean()
    turn = mean.angle() + (sample * mean.conj()).angle().median()
    cosine, sine = turn.cos(), turn.sin()
    real, imaginary = planes
    turned = zeros(planes.shape, planes.device)
    torch.mul(real, cosine, out=turned[0]).addcmul_(imaginary, sine)
    torch.mul(imaginary, cosine, out=turned[1]).addcmul_(real, -sine)
    return turned


def illumination(amplitude: torch.Tensor, cell_px: float) -> torch.Tensor:
    """The root mean square over cells of about this size, smoothly joined."""
    knots = [max(round(n / cell_px), 1) for n in amplitude.shape]
    level = functional.adaptive_avg_pool2d(amplitude.square()[None, None], (knots[0], knots[1]))
    level = level.sqrt_().clamp_(min=_DIMMEST)
    # Bicubic to a finer grid first, as the corners of a bilinear surface would diffract.
    level = functional.interpolate(level, scale_factor=8, mode="bicubic")
    return functional.interpolate(level, amplitude.shape, mode="bilinear")[0, 0]
