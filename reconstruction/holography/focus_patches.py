"""The small, binned parts of a frame on which many distances can be tried quickly."""

import torch
from torch import Tensor

from unlensed.reconstruction.holography.measurement import Measurement

_SMALLEST_SIDE_PX = 48
_FINEST_PITCH = 0.45  # of a wavelength; finer pixels hold no more light, only noise
_LEVEL_PX = 6.0


class Pyramid:
    """One frame's intensity at each binning. A distance has the same fringes at one of them."""

    def __init__(self, measurement: Measurement) -> None:
        level = Measurement(measurement.planes[:1], measurement.optics)
        self.levels = [level]
        while min(level.shape) >= 2 * _SMALLEST_SIDE_PX:
            too_fine = level.optics.pitch_um < _FINEST_PITCH * level.optics.medium_wavelength_um
            level = level.halved()
            self.levels[len(self.levels) - too_fine :] = [level]

    def at(self, distance_um: float, most_spread_px: float) -> Measurement:
        """The finest level at which the fringes are no wider than this."""
        fitting = (
            level for level in self.levels if level.optics.fresnel_px(distance_um) <= most_spread_px
        )
        return next(fitting, self.levels[-1])


def busiest(level: Measurement, side: int) -> Tensor:
    """The intensity in the square that has the strongest fringes around its middle."""
    intensity = level.planes[0].amplitude.square()
    if max(intensity.shape) > 8 * side:
        intensity = level.highest_contrast_part(4 * side).planes[0].amplitude.square()
    fringes = blurred((intensity - blurred(intensity, _LEVEL_PX)).square(), side / 6)
    centre = divmod(int(fringes.argmax()), fringes.shape[1])
    top, left = (
        max(min(at - side // 2, n - side), 0) for at, n in zip(centre, fringes.shape, strict=True)
    )
    return intensity[top : top + side, left : left + side]


def blurred(image: Tensor, sigma_px: float) -> Tensor:
    """By a Gaussian of any width, which near an edge averages what there is."""

    def matrix(count: int) -> Tensor:
        place = torch.arange(count, device=image.device) / sigma_px
        # Clamped, as subnormal numbers slow the product a hundredfold.
        return (place[:, None] - place).square_().mul_(-0.5).clamp_(min=-30).softmax(1)

    return matrix(image.shape[0]) @ image @ matrix(image.shape[1]).mT
