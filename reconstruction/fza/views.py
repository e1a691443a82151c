"""What each plate sees of the picture, on a bench with tilt, glass and fall-off.

Glass, fall-off and each plate's own gap and place only resample and shade the picture. Tilt does
more: the pixel at X sees the picture enlarged by m = 1 + tilt · X / gap. So the shadow is cast for
a few values of m, and each pixel interpolates between them.
"""

import cmath
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.fza.corrections import Corrections
from unlensed.reconstruction.fza.rays import fall_off_terms, on_sensor, shifts, slope_of
from unlensed.reconstruction.fza.shadows import Shadows

# How far tilt may move the picture's edge, in pixels, for one, two and three values of m.
_MOST_MOVED_PX = 0.25, 0.9, 2.0
_MARGIN_PX = 3
_RESPONSE_RANGE = 0.02, 2.0
_BICUBIC, _ZEROS = 2, 0  # as `grid_sampler_2d_backward` numbers them


class Views:
    """Views are (plate, node, colour, y, x) on a canvas that is centred like the support."""

    def __init__(self, shadows: Shadows, support: tuple[int, int], device: torch.device) -> None:
        assert shadows.plate
        corrections, self._support = shadows.corrections, support
        self._px = shadows.plate.gap_um / shadows.binned_pitch_um  # in a tangent of 1
        slope, (height, width) = slope_of(corrections) / self._px, shadows.shape
        ramp = _dot(centred_places(shadows.shape, device), slope)
        most = (width * abs(slope.real) + height * abs(slope.imag)) / 2
        nodes = _chebyshev(1 + sum(most * max(support) / 2 > each for each in _MOST_MOVED_PX))
        self.blends = _lagrange(nodes, ramp / (most or 1))
        """(node, 1, y, x): each node's share in each pixel of the sensor."""
        scales = np.outer(corrections.scales or np.ones(len(shadows.frames)), 1 + most * nodes)
        parallaxes = shadows.parallaxes()
        self.canvas = self._canvas_for(corrections, parallaxes, float(scales.max()))
        places = centred_places(self.canvas, device) / self._px
        maps = [
            self._map(corrections, places / scale, parallax)
            for own, parallax in zip(scales.tolist(), parallaxes, strict=True)
            for scale in own
        ]
        self._grids, self._weights = (
            torch.stack(each).unflatten(0, scales.shape) for each in zip(*maps, strict=True)
        )

    def seen(self, x: Tensor, phases: slice) -> Tensor:
        grids = self._grids[phases].flatten(0, 1)
        views = functional.grid_sample(
            x.expand(len(grids), -1, -1, -1), grids, "bicubic", align_corners=False
        )
        return views.reshape(-1, len(self.blends), *views.shape[1:]).mul_(self._weights[phases])

    def gathered(self, views: Tensor, phases: slice) -> Tensor:
        """The adjoint of `seen`."""
        grids = self._grids[phases].flatten(0, 1)
        views = (views * self._weights[phases]).flatten(0, 1)
        like = views.new_empty(*views.shape[:2], *self._support)
        pictures: Tensor = torch.ops.aten.grid_sampler_2d_backward(
            views, like, grids, _BICUBIC, _ZEROS, False, [True, False]
        )[0]
        return pictures.sum(0)

    def _canvas_for(
        self, corrections: Corrections, parallaxes: list[complex], scale: float
    ) -> tuple[int, int]:
        height, width = self._support
        border = np.add.outer(np.arange(-1, 2) * width, 1j * np.arange(-1, 2) * height) / 2
        moved = np.array([shifts(corrections, border / self._px, each) for each in parallaxes])
        down, across = (
            n + 2 * math.ceil(np.abs(part).max() * scale * self._px + _MARGIN_PX - n / 2)
            for n, part in zip(self._support, (moved.imag, moved.real), strict=True)
        )
        return down, across

    def _map(
        self, corrections: Corrections, moved: Tensor, parallax: complex
    ) -> tuple[Tensor, Tensor]:
        """Where in the picture each shift comes from, and with how much light: `shifts` undone."""
        moved = moved + complex(on_sensor(corrections, np.array(parallax)))
        bent = moved / (1 - _dot(moved, slope_of(corrections))).clamp(min=0.1)
        rays = bent * (1 + corrections.distortion * bent.abs().square())
        places = (rays - parallax) * cmath.rect(1, -math.radians(corrections.rotation_deg))
        places = places / (1 - _dot(places, complex(*corrections.keystone))).clamp(min=0.1)
        grid = torch.view_as_real(places * self._px)
        down, across = torch.gradient(grid, dim=(0, 1))
        area = (across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]).abs()
        if corrections.fall_off:
            terms = zip(corrections.fall_off, fall_off_terms(rays), strict=True)
            area *= torch.stack([a * b for a, b in terms]).sum(0).exp().clamp(*_RESPONSE_RANGE)
        height, width = self._support
        return torch.stack([grid[..., 0] * (2 / width), grid[..., 1] * (2 / height)], -1), area[
            None
        ]


def centred_places(shape: tuple[int, int], device: torch.device) -> Tensor:
    """x + i y of each pixel, from the middle."""
    y, x = (torch.arange(n, device=device) - (n - 1) / 2 for n in shape)
    return torch.complex(x.expand(shape), y[:, None].expand(shape))


def _dot(a: Tensor, b: complex) -> Tensor:
    return a.real * b.real + a.imag * b.imag


def _chebyshev(count: int) -> np.ndarray:
    """Drawn in a little, as the sensor's rim holds the least of the picture."""
    return np.asarray(np.cos(np.pi * (np.arange(count) + 0.5) / count) * 0.85)


def _lagrange(nodes: np.ndarray, places: Tensor) -> Tensor:
    shares = torch.ones(len(nodes), 1, *places.shape, device=places.device)
    for share, node in zip(shares, nodes.tolist(), strict=True):
        for other in nodes.tolist():
            if other != node:
                share *= (places - other) / (node - other)
    return shares
