"""A reconstructed field at other depths."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.holography.padding import pad
from unlensed.reconstruction.holography.propagation import Propagator, padded_shape
from unlensed.reconstruction.holography.rescaling import first_px_of, rescaled
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Reconstruction, Step, unwatched

_SHARPNESS_CELL_PX = 8


def depth_stack(
    result: Reconstruction, optics: Optics, offsets_um: Sequence[float]
) -> Iterator[Reconstruction]:
    """One plane at a time. A positive offset is further from the sensor.

    Under a point source, as `Optics.on_result` gives it, each is brought to the result's pitch.
    """
    layers = _in_perspective(result, optics, offsets_um, unwatched)
    for offset_um, planes in zip(offsets_um, layers, strict=True):
        if (step := 1 / optics.magnification(offset_um)) != 1:
            first_px, rest = first_px_of(result.shape, step, optics), planes.mean((1, 2), True) - 1
            planes = (
                torch.stack([rescaled(each, first_px, step)[0] for each in planes - rest]) + rest
            )
        yield Reconstruction(planes)


def _in_perspective(
    result: Reconstruction, optics: Optics, offsets_um: Sequence[float], monitor: Monitor
) -> Iterator[torch.Tensor]:
    """As a point source casts them on the result's plane."""
    if max(offsets_um) >= (source_um := optics.source_distance_um or math.inf):
        raise ValueError(f"the depths reach past the source, {source_um:g} µm behind the sample")
    (height, width), plain = result.shape, optics.at_sample(0)
    plain_um = [each * optics.magnification(each) for each in offsets_um]
    grid = padded_shape((height, width), plain, max(map(abs, plain_um)))
    propagator = Propagator(grid, plain, result.planes.device, (height, width))
    spectrum = fft.fft_(torch.complex(*(pad(plane, grid) for plane in result.planes)))
    for done, offset_um in enumerate(plain_um):
        monitor(Step(done / len(plain_um)))
        field = fft.ifft_(propagator.transfer(-offset_um).mul_(spectrum))[:height, :width]
        yield torch.stack([field.real, field.imag])


def all_in_focus(
    result: Reconstruction,
    optics: Optics,
    offsets_um: Sequence[float],
    monitor: Monitor = unwatched,
) -> tuple[Reconstruction, torch.Tensor]:
    """Each place from the depth where it is sharpest, and that depth's offset.

    Defocus spreads the field's gradient but keeps its energy, so sharpness is its fourth power.
    Under a point source the picture is in perspective, and depths past the source are left out.
    """
    offsets_um = [each for each in offsets_um if each < (optics.source_distance_um or math.inf)]
    planes = result.planes.clone()
    depth_um = torch.zeros_like(planes[0])
    best = torch.full_like(planes[0], -1)
    for offset_um, layer in zip(
        offsets_um, _in_perspective(result, optics, offsets_um, monitor), strict=True
    ):
        cells = functional.avg_pool2d(
            squared_gradient(layer).square_()[None], _SHARPNESS_CELL_PX, ceil_mode=True
        )
        cells = functional.avg_pool2d(cells, 5, stride=1, padding=2)
        sharpness = functional.interpolate(cells[None], best.shape, mode="bilinear")[0, 0]
        sharper = sharpness > best
        best = torch.maximum(best, sharpness)
        planes = torch.where(sharper, layer, planes)
        depth_um.masked_fill_(sharper, offset_um)
    return Reconstruction(planes), depth_um


def squared_gradient(planes: torch.Tensor) -> torch.Tensor:
    """|∇U|², one pixel smaller each way."""
    corner = planes[:, :-1, :-1]
    down, across = planes[:, 1:, :-1] - corner, planes[:, :-1, 1:] - corner
    return down.square_().addcmul_(across, across).sum(0)
