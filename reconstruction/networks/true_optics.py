"""ISTAHolo-Net with the true optics in its gradient module.

Each stage is v = x − α ∇f(x), then x = v + decoder(soft(encoder(v), θ)). As ∇f holds the real
propagator, one set of weights serves every wavelength, pitch, distance and count of heights.
"""

from collections.abc import Callable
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
_INPUTS, _OUTPUTS = 2 * _CELL_VALUES + _MEMORY, _CELL_VALUES + _MEMORY
_REACH_CELLS, _STRIDE_CELLS = 24, 8
_BORDER_PX = 8


class TrueOpticsNet(HologramNetwork):
    uses_optics = True

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        # They work on 2 × 2 cells, as full resolution would cost four times as much.
        self.proximal = nn.ModuleList(
            ConditionedUNet(_INPUTS, _OUTPUTS, _WIDTHS, CONDITIONS)
            for _ in range(architecture.stages)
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
        parts = tiles(shape, x.device, reach=_REACH_CELLS, stride=_STRIDE_CELLS, width=_INPUTS)
        push = remembered = None  # the start fits one hologram already, so it has no slope
        for stage, proximal in enumerate(self.proximal):
            if stage:
                push = problem.descent(x)
                x = torch.addcmul(x, push, self.step[stage])
            # Beyond the border too little is known to be worth the network's time.
            v, x = x[window], torch.lerp(clear, x, self.kept_outside[stage])
            memory = x.new_empty(len(x), *shape, _MEMORY // 2, dtype=torch.complex64)
            for down, across in parts:
                problem.pause()
                seen = _pixels_of(down.seen, across.seen)
                channels = _pairs(torch.addcdiv(-clear / scale, v[seen], scale))
                if push is not None and remembered is not None:
                    channels += _pairs(push[window][seen] / scale)
                    channels += remembered[:, down.seen, across.seen].unbind(3)
                kept = down.within_seen(down.kept), across.within_seen(across.kept)
                cells = _on_pairs(partial(proximal, conditions=conditions), channels)[:, *kept]
                change, memory[:, down.kept, across.kept] = cells.split(_CELL_VALUES // 2, 3)
                own = _pixels_of(down.kept, across.kept)
                x[window][own] = torch.addcmul(v[own], _pixels(change), scale)
            remembered = memory
            del v  # it is hundreds of megabytes on a whole frame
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


def _pairs(field: Tensor) -> list[Tensor]:
    """The values of each 2 × 2 cell, as four views of (batch, y / 2, x / 2).

    A row's two pixels move as one complex number, and each view is copied by itself, which together
    is five times as fast as `pixel_unshuffle` into the layout that convolutions need.
    """
    pairs = torch.view_as_complex(field.contiguous().unflatten(3, (-1, 2)))
    return [pairs[:, part, row::2] for part in (0, 1) for row in (0, 1)]


def _on_pairs(network: Callable[[Tensor], Tensor], channels: list[Tensor]) -> Tensor:
    """Its output as (batch, y, x, pair of channels)."""
    cells = torch.view_as_real(torch.stack(channels, 3)).flatten(3).permute(0, 3, 1, 2)
    cells = on_whole_strides(network, cells, _STRIDE_CELLS).permute(0, 2, 3, 1).float()
    return torch.view_as_complex(cells.contiguous().unflatten(3, (-1, 2)))


def _pixels(cells: Tensor) -> Tensor:
    """The inverse of `_pairs`, from (batch, y / 2, x / 2, 4)."""
    rows = torch.stack(cells.unflatten(3, (2, 2)).permute(4, 0, 3, 1, 2).unbind(), 3)
    return torch.view_as_real(rows).flatten(4).flatten(2, 3)
