"""The stereographic projection, on which a wide cone makes the same fringes everywhere.

A flat sensor meets a cone's outer rays at a slant, so the fringes there are oval and seem to come
from further away. Let the ray at an angle θ from the axis move from tan θ to 2 tan(θ / 2). They
are then round, and at 30° their distance is within 0.5 % of that on the axis.
"""

import math
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.optics import Optics

_FADE_PX, _LEVEL_PX = 8, 16
_STEEPEST_SINE = 0.6


def corner_slope(optics: Optics, shape: tuple[int, int]) -> float:
    """tan θ at the corner that is furthest from the source's axis."""
    axis_um = optics.axis_y_um, optics.axis_x_um
    reach_um = (abs(at) + n * optics.pitch_um / 2 for at, n in zip(axis_um, shape, strict=True))
    return math.hypot(*reach_um) / (optics.source_distance_um or math.inf)


def rescaling_error_turns(optics: Optics, shape: tuple[int, int], distance_um: float) -> float:
    """How far out the finest fringes in a corner are, if the cone is taken to be narrow."""
    if not (optics.source_distance_um and distance_um) or min(shape) < 2:
        return 0.0
    magnification, wavelength_um = optics.magnification(distance_um), optics.medium_wavelength_um
    slope, share = corner_slope(optics, shape), abs(1 - 1 / magnification)
    sine = min(
        wavelength_um * magnification / (2 * optics.pitch_um),
        max(shape) * optics.pitch_um / abs(distance_um),
        _STEEPEST_SINE,
    )
    astigmatism, coma = 0.75 * (slope * sine) ** 2, (1 + share) / 2 * slope * sine**3
    spherical = share * (1 + share) / 8 * sine**4
    return abs(distance_um) / magnification / wavelength_um * (astigmatism + coma + spherical)


def is_wide(optics: Optics, shape: tuple[int, int], distance_um: float) -> bool:
    """Below a turn there, interpolation would take more from the fringes than it mends."""
    return rescaling_error_turns(optics, shape, distance_um) > 1


class Projection:
    """For pictures of one shape. Their centre stays in place, and the rest draws in towards it."""

    def __init__(self, optics: Optics, shape: tuple[int, int], device: torch.device) -> None:
        assert optics.source_distance_um
        self.shape, self.device = shape, device
        self._source_px = optics.source_distance_um / optics.pitch_um
        self._flat_centre = -optics.axis_y_um / optics.pitch_um, -optics.axis_x_um / optics.pitch_um
        shrink = 2 / (1 + math.hypot(1, math.hypot(*self._flat_centre) / self._source_px))
        self.centre_px = self._flat_centre[0] * shrink, self._flat_centre[1] * shrink
        """Where the projection's centre lies (down, right) of the axis."""

    def projected(self, image: Tensor, step: float = 1.0) -> tuple[Tensor, Tensor]:
        """After enlarging it `step` times about the axis. Also where it has faded to a blur."""
        places, beyond = self._sources if step == 1 else self._sources_for(step)
        level = functional.avg_pool2d(image[None], min(_LEVEL_PX, *self.shape), ceil_mode=True)
        level = sampled(level, places[::_LEVEL_PX, ::_LEVEL_PX], "bilinear")
        level = functional.interpolate(level[None], self.shape, mode="bilinear")[0, 0]
        return sampled(image[None], places)[0].lerp_(level, beyond), beyond > 0.5 / _FADE_PX

    def projected_mask(self, mask: Tensor, step: float) -> Tensor:
        return sampled(mask[None].float(), self._sources_for(step)[0], "nearest")[0].bool()

    def drawn_in(self, images: Tensor) -> Tensor:
        """Images (n, y, x) that need no fading, as they are empty at their edges."""
        return sampled(images, self._sources[0])

    def flattened(self, images: Tensor) -> Tensor:
        """The inverse, of (n, y, x)."""
        return sampled(images, self._targets)

    @cached_property
    def _sources(self) -> tuple[Tensor, Tensor]:
        return self._sources_for(1.0)

    def _sources_for(self, step: float) -> tuple[Tensor, Tensor]:
        down, right = self._from_axis(self.centre_px)
        # Rays beyond 90° meet no plane.
        scale = (1 - (down**2 + right**2) / (2 * self._source_px) ** 2).clamp_(min=1e-3)
        places = self._places(down, right, scale.mul_(step).reciprocal_(), self._flat_centre)
        across, along = (
            (each.abs() - 1).mul_(n / 2).add_(0.5)
            for each, n in zip(places.unbind(2), self.shape[::-1], strict=True)
        )
        return places, across.maximum(along).div_(_FADE_PX).clamp_(0, 1)

    @cached_property
    def _targets(self) -> Tensor:
        down, right = self._from_axis(self._flat_centre)
        secant = ((down**2 + right**2) / self._source_px**2).add_(1).sqrt_()
        return self._places(down, right, 2 / secant.add_(1), self.centre_px)

    def _from_axis(self, centre_px: tuple[float, float]) -> tuple[Tensor, Tensor]:
        down, right = (
            torch.arange(n, device=self.device) + (at - (n - 1) / 2)
            for n, at in zip(self.shape, centre_px, strict=True)
        )
        return down[:, None], right

    def _places(
        self, down: Tensor, right: Tensor, scale: Tensor, centre_px: tuple[float, float]
    ) -> Tensor:
        y, x = (
            (each * scale).sub_(at).mul_(2 / n)
            for each, at, n in zip((down, right), centre_px, self.shape, strict=True)
        )
        return torch.stack([x, y], 2)


def sampled(images: Tensor, places: Tensor, mode: str = "bicubic") -> Tensor:
    """Images (n, y, x) at places (row, column, [x, y]), which run from −1 to 1 across them."""
    rows, columns, _ = places.shape
    strips = math.gcd(rows, 16)  # on a CPU, threads share out only the first axis
    values = functional.grid_sample(
        images.expand(strips, *images.shape),
        places.reshape(strips, -1, columns, 2),
        mode,
        "border",
        align_corners=False,
    )
    return values.transpose(0, 1).reshape(-1, rows, columns)
