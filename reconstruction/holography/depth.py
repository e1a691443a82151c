"""A reconstructed field at other depths."""

from collections.abc import Iterator, Sequence

import torch
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.holography.padding import pad
from unlensed.reconstruction.holography.propagation import Propagator, padded_shape
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Reconstruction, Step, unwatched

_SHARPNESS_CELL_PX = 8


def depth_stack(
    result: Reconstruction,
    optics: Optics,
    offsets_um: Sequence[float],
    monitor: Monitor = unwatched,
) -> Iterator[Reconstruction]:
    """One plane at a time. A positive offset is further from the sensor."""
    _, height, width = result.planes.shape
    grid = padded_shape((height, width), optics, max(map(abs, offsets_um)))
    propagator = Propagator(grid, optics, result.planes.device, (height, width))
    spectrum = fft.fft_(torch.complex(*(pad(plane, grid) for plane in result.planes)))
    for done, offset_um in enumerate(offsets_um):
        monitor(Step(done / len(offsets_um)))
        field = fft.ifft_(propagator.transfer(-offset_um).mul_(spectrum))[:height, :width]
        yield Reconstruction(torch.stack([field.real, field.imag]))


def all_in_focus(
    result: Reconstruction,
    optics: Optics,
    offsets_um: Sequence[float],
    monitor: Monitor = unwatched,
) -> tuple[Reconstruction, torch.Tensor]:
    """Each place from the depth where it is sharpest, and that depth's offset.

    Defocus spreads the field's gradient but keeps its energy, so sharpness is its fourth power.
    """
    planes = result.planes.clone()
    depth_um = torch.zeros_like(planes[0])
    best = torch.full_like(planes[0], -1)
    for offset_um, layer in zip(
        offsets_um, depth_stack(result, optics, offsets_um, monitor), strict=True
    ):
        cells = functional.avg_pool2d(
            squared_gradient(layer.planes).square_()[None], _SHARPNESS_CELL_PX, ceil_mode=True
        )
        cells = functional.avg_pool2d(cells, 5, stride=1, padding=2)
        sharpness = functional.interpolate(cells[None], best.shape, mode="bilinear")[0, 0]
        sharper = sharpness > best
        best = torch.maximum(best, sharpness)
        planes = torch.where(sharper, layer.planes, planes)
        depth_um.masked_fill_(sharper, offset_um)
    return Reconstruction(planes), depth_um


def squared_gradient(planes: torch.Tensor) -> torch.Tensor:
    """|∇U|², one pixel smaller each way."""
    corner = planes[:, :-1, :-1]
    down, across = planes[:, 1:, :-1] - corner, planes[:, :-1, 1:] - corner
    return down.square_().addcmul_(across, across).sum(0)
