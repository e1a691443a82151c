"""A whole frame's detail, tile by tile. All start from one field, so they agree where they meet."""

import math
from itertools import product

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core import fft, spectral
from unlensed.reconstruction.core.compute import zeros
from unlensed.reconstruction.core.memory_limit import memory_limit_bytes
from unlensed.reconstruction.core.tiling import Span, spans
from unlensed.reconstruction.holography.detail import Detail, DetailPlan, detailed
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.sharpest_plane import defocus_um
from unlensed.reconstruction.holography.tiles import BLEND_PX, finer, shares
from unlensed.reconstruction.result import Monitor, Reconstruction, pauses, portion, within

_MOST_TILE_BYTES, _TILE_SHARE = 2.4e9, 0.3  # of the memory that the process may take
_BYTES_A_POINT, _BYTES_A_POINT_AND_FRAME = 110, 10
# The finest fringes that are sought, in cycles a pixel. Whole pixels barely read those near 1.
_FINEST = {1: 0.6, 2: 0.9, 3: 1.2, 4: 1.5}
_FOCUS_SIDE_PX = 256
_FRAMES_ALONE = DetailPlan(1, weight=0, rounding=1, iterations=8, align=False, holds_out=False)
_STEEPEST_SINE, _RIM_PX, _LEAST_MARGIN_PX = 0.6, 8, 64


def check_result_size(shape: tuple[int, int], upsample: int) -> None:
    needed, limit = 8 * math.prod(shape) * upsample**2, memory_limit_bytes()
    if upsample > 1 and needed > limit / 3:
        raise ValueError(
            f"a result of {shape[1] * upsample} × {shape[0] * upsample} pixels is too large for "
            f"{limit / 1e9:.2g} GB of memory; take a region, or upsample less"
        )


def with_detail(
    measurement: Measurement, x: Tensor, corner: tuple[int, int], plan: DetailPlan, monitor: Monitor
) -> Reconstruction:
    """From a plain fit x, on a grid that has the sensor's first pixel at `corner`."""
    (height, width), factor = measurement.shape, plan.upsample
    if plan.align and factor > 1:
        measurement = _in_focus(measurement, x, corner, within(monitor, 0, 0))
    margin = _margin_px(measurement, factor)
    tiles = list(product(*_tiling(measurement, factor, margin)))
    planes = zeros((2, height * factor, width * factor), x.device)
    residuals, widths_um, poses = [], [], []
    for done, (down, across) in enumerate(tiles):
        tile = measurement.cut(down.seen, across.seen)
        first = corner[0] + down.seen.start, corner[1] + across.seen.start
        detail = _of_tile(tile, x, first, margin, plan, portion(monitor, done, len(tiles)))
        kept = (finer(each.within_seen(each.kept), factor) for each in (down, across))
        part = detail.planes[:, *kept] * shares(down, height, factor, x.device)[:, None]
        whole = planes[:, finer(down.kept, factor), finer(across.kept, factor)]
        whole.addcmul_(part, shares(across, width, factor, x.device))
        residuals.append(detail.residual)
        widths_um.append(detail.resolution_um)
        poses.append(
            [[each.true_um(each.distance_um), *each.shift_um] for each in detail.geometries]
        )
        del detail, part  # or they would take up the next tile's room
    typical_um = np.median(poses, 0)
    finest_um = min(filter(None, widths_um), default=None)
    report = {
        "resolution_um": finest_um and round(finest_um, 3),
        "detail_weight": round(plan.weight, 6),
        "detail_iterations": plan.iterations,
        "detail_residual": round(math.sqrt(np.mean(np.square(residuals))), 6),
        "detail_tiles": len(tiles),
        "distances_um": typical_um[:, 0].round(3).tolist(),
        "drift_down_right_px": (typical_um[:, 1:] / measurement.optics.pitch_um).round(3).tolist(),
    }
    return Reconstruction(planes, report)


def _in_focus(
    measurement: Measurement, x: Tensor, corner: tuple[int, int], monitor: Monitor
) -> Measurement:
    """Twice the pixels have a quarter of the depth of field, which a given distance may miss."""
    rows, columns = measurement.liveliest_part(_FOCUS_SIDE_PX)
    part = measurement.cut(rows, columns)
    first = (corner[0] + rows.start, corner[1] + columns.start)
    field = _of_tile(part, x, first, _margin_px(part, 1), _FRAMES_ALONE, monitor).planes
    nearer_um = defocus_um(field, part.optics, part.distances_um[0])
    return measurement.at([each - nearer_um for each in measurement.distances_um])


def _of_tile(
    tile: Measurement,
    x: Tensor,
    first: tuple[int, int],
    margin: int,
    plan: DetailPlan,
    monitor: Monitor,
) -> Detail:
    factor, grid = plan.upsample, [_grid_px(n, margin) for n in tile.shape]
    corner = [(whole - n) // 2 for whole, n in zip(grid, tile.shape, strict=True)]
    for axis, (whole, at, start) in enumerate(zip(grid, corner, first, strict=True), 1):
        places = torch.arange(start - at, start - at + whole, device=x.device)
        x = x.index_select(axis, places % x.shape[axis])  # x repeats
    fine_grid = grid[0] * factor, grid[1] * factor
    fine_corner = corner[0] * factor, corner[1] * factor
    pause = pauses(within(monitor, 0, 0), 1)
    model = ForwardModel(tile, fine_grid, fine_corner, pause, upsample=factor, raw=True)
    enlarged = fft.complex_zeros(fine_grid, x.device)
    fft.ifft_(spectral.resized(fft.fft_(torch.complex(*x)), fine_grid, out=enlarged))
    return detailed(model, model.to_spectrum_(enlarged), plan, monitor)


def _margin_px(measurement: Measurement, upsample: int) -> int:
    """How far sideways the light of the finest detail travels, in the sensor's pixels."""
    optics, reaches_um = measurement.optics, []
    for each in (plane.geometry for plane in measurement.planes):
        wavelength_um = each.wavelength_um / optics.medium_index
        sine = min(_FINEST[upsample] * wavelength_um / optics.pitch_um, _STEEPEST_SINE)
        aside_um = abs(each.distance_um) * sine / math.sqrt(1 - sine**2)
        fringe_um = math.sqrt(wavelength_um * abs(each.distance_um))
        reaches_um.append(
            max(aside_um, 4 * fringe_um) + max(map(abs, each.shift_um)) + each.blur_um
        )
    return math.ceil(max(reaches_um) / optics.pitch_um) + _RIM_PX


def _grid_px(length: int, margin: int) -> int:
    """A ray that travels further sideways than the frame is wide cannot matter."""
    return fft.fast_size(length + min(margin, max(length, _LEAST_MARGIN_PX)))


def _tiling(measurement: Measurement, upsample: int, margin: int) -> list[list[Span]]:
    """The fewest tiles that fit their share of the memory, but none narrower than its margins."""
    point_bytes = _BYTES_A_POINT + _BYTES_A_POINT_AND_FRAME * len(measurement.planes)
    most_px = min(_MOST_TILE_BYTES, _TILE_SHARE * memory_limit_bytes()) / point_bytes / upsample**2
    shape, counts = measurement.shape, [1, 1]
    while True:
        tiling = [
            spans(np.linspace(0, n, count + 1).astype(int).tolist(), margin, overlap=BLEND_PX)
            for n, count in zip(shape, counts, strict=True)
        ]
        sides = [max(each.seen.stop - each.seen.start for each in line) for line in tiling]
        narrower = [
            axis for axis in (0, 1) if shape[axis] / (counts[axis] + 1) >= max(margin, 2 * BLEND_PX)
        ]
        if math.prod(_grid_px(side, margin) for side in sides) <= most_px or not narrower:
            return tiling
        counts[max(narrower, key=lambda axis: shape[axis] / counts[axis])] += 1
