"""The one test of whether a picture and its geometry explain the frames."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.fza.frames import white_noise

_MOST_GROWTH, _BROADER = 3.0, 1.25  # these cover bilinear interpolation
# Tuned on simulated benches with each fault in turn, so that a picture 5 dB short is poor.
_POOR, _IMPERFECT = (0.08, 1.5), (0.03, 1.25)  # the excess, and the misfit over the noise
_LINEAR_POOR, _LINEAR_IMPERFECT = (0.3, 1.5), (0.12, 1.25)
_MOST_NOISE, _VALUES = 0.8, 15_000
POOR_FIT = (
    "The frames fit this geometry poorly. Check r1, the gap, the aperture, the phases and their "
    "order, that the object's size holds all the light, and the scene's distances."
)
_TOO_NOISY = "The frames are mostly noise. Give the object more light, or expose for longer."


@dataclass(frozen=True)
class Verdict:
    """Root-mean-square values in cells of 4 × 4 pixels, as shares of the frames' own.

    A wrong model errs mostly in broad patterns, as the picture's light lies there. The noise
    is read from finer ones.
    """

    misfit: float
    noise: float
    linear: bool = False

    @classmethod
    def of(cls, frames: Tensor, misfit: Tensor, *, linear: bool = False) -> "Verdict":
        """Both are weighted. A `linear` picture is damped, and so leaves more unexplained."""
        pairs = functional.avg_pool2d(misfit, 2)
        cells = torch.stack([functional.avg_pool2d(frames, 4), functional.avg_pool2d(pairs, 2)])
        noises = (
            white_noise(misfit, _VALUES) / 4,
            white_noise(pairs, _VALUES) / 2,
            white_noise(cells[1]),
        )
        spreads = torch.stack([*cells.square().mean((1, 2, 3, 4)).sqrt(), *noises])
        whole, left, fine, middle, broad = spreads.add_(1e-30).tolist()
        # An interpolated mosaic lacks the finest noise, and then has more in the cells too.
        noise = min(middle * min(max(middle / fine, 1), _MOST_GROWTH), _BROADER * broad)
        return cls(left / whole, noise / whole, linear)

    @property
    def excess(self) -> float:
        """What is left unexplained, beyond the noise."""
        return math.sqrt(max(self.misfit**2 - self.noise**2, 0))

    @property
    def is_poor(self) -> bool:
        return self._exceeds(*(_LINEAR_POOR if self.linear else _POOR))

    @property
    def is_imperfect(self) -> bool:
        """Whether a better model is worth looking for."""
        return self._exceeds(*(_LINEAR_IMPERFECT if self.linear else _IMPERFECT))

    @property
    def doubts(self) -> list[str]:
        return [POOR_FIT] * self.is_poor + [_TOO_NOISY] * (self.noise > _MOST_NOISE)

    def _exceeds(self, excess: float, ratio: float) -> bool:
        return self.excess > excess and self.misfit > ratio * self.noise
