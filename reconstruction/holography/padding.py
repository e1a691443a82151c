"""What lies beyond a frame's edges."""

import math

import torch

_EDGE_DEPTH_PX = 16
_EDGE_SMOOTHING_PX = 32


def pad_strips(image: torch.Tensor, shape: tuple[int, int]) -> tuple[torch.Tensor, torch.Tensor]:
    """The float32 strips right of and below `image` that extend it to `shape`.

    They fade from the local brightness of one edge to that of the opposite one. A constant would
    leave a step under uneven light, and the step would ring; copied pixels would repeat fringes.
    """
    (height, width), depth = image.shape, _EDGE_DEPTH_PX
    right = _bridge(
        image[:, -depth:].float().mean(1), image[:, :depth].float().mean(1), shape[1] - width
    ).mT
    last, first = (
        torch.cat([image[rows].float().mean(0), right[rows].mean(0)])
        for rows in (slice(-depth, None), slice(depth))
    )
    return right, _bridge(last, first, shape[0] - height)


def pad(image: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    """`image` as float32 in the top left corner of `shape`."""
    if image.shape == shape:
        return image.float()
    height, width = image.shape
    padded = torch.empty(shape, device=image.device)
    padded[:height, :width] = image
    padded[:height, width:], padded[height:] = pad_strips(image, shape)
    return padded


def _bridge(start: torch.Tensor, end: torch.Tensor, count: int) -> torch.Tensor:
    edges = torch.stack([start, end])
    knots = torch.nn.functional.adaptive_avg_pool1d(edges, -(-len(start) // _EDGE_SMOOTHING_PX))
    start, end = torch.nn.functional.interpolate(knots[None], len(start), mode="linear")[0]
    angle = (torch.arange(count, device=edges.device) + 0.5) * (math.pi / 2 / max(count, 1))
    return torch.lerp(start, end, angle.sin_().square_()[:, None])
