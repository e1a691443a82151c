"""What lies beyond a frame's edges."""

import math
from functools import lru_cache

import torch
from torch.nn import functional

_EDGE_DEPTH_PX = 16
_EDGE_SMOOTHING_PX = 32


def pad_strips(image: torch.Tensor, shape: tuple[int, int]) -> tuple[torch.Tensor, torch.Tensor]:
    """The float32 strips right of and below `image` that extend it to `shape`.

    They fade from the local brightness of one edge to that of the opposite one. A constant would
    leave a step under uneven light, and the step would ring; copied pixels would repeat fringes.
    """
    right = _bridge(_edges(image.mT), shape[1] - image.shape[1]).mT
    return right, _bridge(torch.cat([_edges(image), _edges(right)], 1), shape[0] - len(image))


def pad(image: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    """`image` as float32 in the top left corner of `shape`."""
    if image.shape == shape:
        return image.float()
    height, width = image.shape
    padded = torch.empty(shape, device=image.device)
    padded[:height, :width] = image
    padded[:height, width:], padded[height:] = pad_strips(image, shape)
    return padded


def _edges(image: torch.Tensor) -> torch.Tensor:
    """The means of the first rows and of the last, which in a thin image are one and the same."""
    depth = min(_EDGE_DEPTH_PX, len(image))
    return image.unfold(0, depth, max(len(image) - depth, 1)).float().mean(2)


def _bridge(edges: torch.Tensor, count: int) -> torch.Tensor:
    length = edges.shape[1]
    knots = functional.adaptive_avg_pool1d(edges, -(-length // _EDGE_SMOOTHING_PX))
    smooth = functional.interpolate(knots[None], length, mode="linear")[0].unbind()
    return torch.lerp(smooth[-1], smooth[0], _fade(count, edges.device))


@lru_cache(maxsize=16)
def _fade(count: int, device: torch.device) -> torch.Tensor:
    angle = (torch.arange(count, device=device) + 0.5) * (math.pi / 2 / max(count, 1))
    return angle.sin_().square_()[:, None]
