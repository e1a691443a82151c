"""ISTAHolo-Net with the true optics in its gradient module.

Each stage is v = x − α ∇f(x), then x = v + decoder(soft(encoder(v), θ)). As ∇f holds the real
propagator, one set of weights serves every wavelength, pitch, distance and count of heights.
"""

from functools import partial
from types import EllipsisType

import torch
from torch import Tensor, nn

from unlensed.reconstruction.networks.conditioned_unet import ConditionedUNet
from unlensed.reconstruction.networks.layers import on_whole_strides, tiles
from unlensed.reconstruction.networks.metadata import Architecture
from unlensed.reconstruction.networks.problem import (
    CONDITIONS,
    HologramNetwork,
    Problem,
    clear_field,
)

_WIDTHS = 24, 32, 48, 48
_CELL_VALUES = 8  # the real and imaginary parts of 2 × 2 pixels
_MEMORY = 8  # channels that a stage leaves for the next
_REACH_CELLS, _STRIDE_CELLS = 32, 8
_BORDER_PX = 8


class TrueOpticsNet(HologramNetwork):
    uses_optics = True

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        # They work on 2 × 2 cells, as full resolution would cost four times as much.
        channels = 2 * _CELL_VALUES + _MEMORY, _CELL_VALUES + _MEMORY
        self.proximal = nn.ModuleList(
            ConditionedUNet(*channels, _WIDTHS, CONDITIONS) for _ in range(architecture.stages)
        )
        self.step = nn.Parameter(torch.ones(architecture.stages))
        self.kept_outside = nn.Parameter(torch.full((architecture.stages,), 0.5))

    def forward(self, problem: Problem) -> list[Tensor]:
        x, fields = problem.start(), []
        clear = clear_field(problem.amplitude)
        rows, columns = map(_with_border, problem.sensor, x.shape[-2:])
        window = ..., rows, columns
        scale = (0.5 * problem.contrast.clamp(min=1e-3).sqrt())[:, None, None, None]
        conditions = torch.cat([problem.geometry, scale.log()[:, 0, 0] + 2], 1)
        shape = [n // 2 for n in x[window].shape[-2:]]
        parts = tiles(shape, x.device, reach=_REACH_CELLS, stride=_STRIDE_CELLS, width=_WIDTHS[0])
        memory = x.new_zeros((), dtype=torch.complex64).expand(len(x), *shape, 2, 2)
        for stage, proximal in enumerate(self.proximal):
            # The start fits one hologram already, so it has nothing to descend.
            descended = problem.descend(x.clone()) if stage else x
            before, remembered = x[window], memory
            # Beyond the border too little is known to be worth the network's time.
            x = torch.lerp(x, descended, self.step[stage]).lerp_(
                clear, 1 - self.kept_outside[stage]
            )
            memory = memory.new_empty(memory.shape)
            # Packing and unpacking go tile by tile too, as whole frames do not fit the cache.
            for down, across in parts:
                problem.pause()
                seen = _pixels_of(down.seen, across.seen)
                push = descended[window][seen] - before[seen]
                v = torch.addcmul(before[seen], push, self.step[stage])
                inputs = [_cells((v - clear).div_(scale)), _cells(push.div(scale))]
                cells = torch.cat([*inputs, remembered[:, down.seen, across.seen]], 3)
                cells = torch.view_as_real(cells).flatten(3).permute(0, 3, 1, 2)
                cells = on_whole_strides(
                    partial(proximal, conditions=conditions), cells, _STRIDE_CELLS
                )
                cells = cells.permute(0, 2, 3, 1).float().contiguous()
                kept = down.within_seen(down.kept), across.within_seen(across.kept)
                cells = torch.view_as_complex(cells[:, *kept].unflatten(3, (4, 2, 2)))
                memory[:, down.kept, across.kept] = cells[:, :, :, 2:]
                x[window][_pixels_of(down.kept, across.kept)] = torch.addcmul(
                    v[_pixels_of(*kept)], _pixels(cells[:, :, :, :2]), scale
                )
            del before, descended, remembered  # each is hundreds of megabytes on a whole frame
            if self.training or stage == len(self.proximal) - 1:
                fields.append(x[..., *problem.wanted])
        return fields


def _pixels_of(rows: slice, columns: slice) -> tuple[EllipsisType, slice, slice]:
    """Those of a window of cells."""
    return ..., slice(2 * rows.start, 2 * rows.stop), slice(2 * columns.start, 2 * columns.stop)


def _with_border(sensor: slice, length: int) -> slice:
    """Of a whole number of cells."""
    start = max(sensor.start - _BORDER_PX, 0) // 2 * 2
    return slice(start, min(sensor.stop + _BORDER_PX + sensor.stop % 2, length))


def _cells(field: Tensor) -> Tensor:
    """A view as (batch, y / 2, x / 2, real and imaginary, row in the cell).

    Each row's two pixels are packed as one complex number, which halves the cost of moving them.
    """
    batch, parts, height, width = field.shape
    pairs = field.contiguous().view(batch, parts, height // 2, 2, width // 2, 2)
    return torch.view_as_complex(pairs).permute(0, 2, 4, 1, 3)


def _pixels(cells: Tensor) -> Tensor:
    return torch.view_as_real(cells.permute(0, 3, 1, 4, 2).contiguous()).flatten(4).flatten(2, 3)
