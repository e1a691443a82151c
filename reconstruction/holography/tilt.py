"""Between the field on a tilted sample and that on a level plane through it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.spectral import as_planes, phasor
from unlensed.reconstruction.geometry import Tilt
from unlensed.reconstruction.holography.propagation import turns_per_um
from unlensed.reconstruction.optics import Optics

_BLOCK_PX, _TAPER_PX = 48, 12
_STEEPEST_SINE = 0.8


class Tilting:
    """For fields on one grid, on which the sample's centre is at `centre_px`.

    Each point is sent over its own depth, one axis after the other. It keeps the light's power,
    but for what leaves the grid, so its two directions are adjoint as well as inverse.
    """

    def __init__(
        self,
        tilt: Tilt,
        grid: tuple[int, int],
        centre_px: tuple[float, float],
        optics: Optics,
        device: torch.device,
    ) -> None:
        # An offset only moves the line along which the sample meets the level plane.
        back_px = tilt.offset_um / (tilt.slope**2 * optics.pitch_um) if tilt.slope else 0.0
        self._slopes = [
            _Slope(slope, axis, grid, centre_px[axis] - slope * back_px, optics, device)
            for axis, slope in enumerate((tilt.down, tilt.right))
            if slope
        ]

    def levelled_(self, field: Tensor) -> Tensor:
        """From the sample to the level plane."""
        field -= (mean := field.mean())
        for slope in self._slopes:
            slope.levelled_(field)
        return field.add_(mean)

    def tilted_(self, field: Tensor) -> Tensor:
        field -= (mean := field.mean())
        for slope in reversed(self._slopes):
            slope.tilted_(field)
        return field.add_(mean)


class Untilter:
    """Brings the whole of a frame into focus that was refocused to its centre's distance."""

    def __init__(
        self, tilt: Tilt, shape: tuple[int, int], optics: Optics, device: torch.device
    ) -> None:
        depth_um = tilt.reach_um(shape, optics.pitch_um)
        height, width = (fft.fast_size(n + optics.margin_px(depth_um, n)) for n in shape)
        self._field = fft.complex_zeros((height, width), device)
        centre_px = (shape[0] - 1) / 2, (shape[1] - 1) / 2
        self._tilting = Tilting(tilt, (height, width), centre_px, optics, device)

    def __call__(self, planes: Tensor) -> Tensor:
        (_, height, width), mean = planes.shape, planes.mean((1, 2), keepdim=True)
        parts = as_planes(self._field.zero_())[:, :height, :width]
        torch.sub(planes, mean, out=parts)
        self._tilting.tilted_(self._field)
        return torch.add(parts, mean, out=torch.empty_like(planes))


class _Slope:
    """Along one axis. Across it the depth is even, so there the spread is a factor on the spectrum.

    Along it each line spreads by a kernel of its own, which makes a banded matrix.
    """

    def __init__(
        self,
        slope: float,
        axis: int,
        grid: tuple[int, int],
        centre_px: float,
        optics: Optics,
        device: torch.device,
    ) -> None:
        self._axis, count, wavelength_um = axis, grid[axis], optics.medium_wavelength_um
        rise_um = slope * optics.pitch_um
        depths_um = (torch.arange(count, device=device).double() - centre_px) * rise_um

        def transfers(length: int) -> tuple[Tensor, Tensor]:
            f = torch.fft.fftfreq(length, optics.pitch_um, dtype=torch.float64, device=device)
            f.clamp_(-_STEEPEST_SINE / wavelength_um, _STEEPEST_SINE / wavelength_um)
            turns = turns_per_um(f**2, optics)
            angle = torch.outer(depths_um.float(), turns.float().mul_(2 * math.pi))
            return phasor(angle), f / (turns + 1 / wavelength_um)

        self._across = transfers(grid[1 - axis])[0]
        sine = min(wavelength_um / (2 * optics.pitch_um), _STEEPEST_SINE)
        spread_px = abs(slope) * max(centre_px, count - centre_px) * sine / math.sqrt(1 - sine**2)
        reach = min(math.ceil(spread_px) + _TAPER_PX + 4, count)
        along, tangent = transfers(fft.fast_size(4 * reach))
        # A slope crowds the frequencies on one side, and the root of that keeps their power.
        along *= (1 + slope * tangent).clamp_(min=0).sqrt_().float()
        kernels = torch.fft.ifft(along).roll(reach, 1)[:, : 2 * reach + 1]
        from_end = reach - (torch.arange(2 * reach + 1, device=device) - reach).abs()
        kernels = kernels * (from_end / _TAPER_PX).clamp_(max=1).mul_(math.pi / 2).sin_().square_()
        self._there, self._back = _blocks(kernels, adjoint=False), _blocks(kernels, adjoint=True)
        self._across = self._across.T.contiguous().T if axis else self._across
        self._other = fft.complex_zeros(grid, device)

    def levelled_(self, field: Tensor) -> None:
        lines, other = (each.movedim(self._axis, 0) for each in (field, self._other))
        torch.mul(fft.fft_(lines, axes=(1,)), self._across, out=other)
        for rows, near, block in self._there:
            torch.mm(block, other[near], out=lines[rows])
        fft.ifft_(lines, axes=(1,))

    def tilted_(self, field: Tensor) -> None:
        lines, other = (each.movedim(self._axis, 0) for each in (field, self._other))
        fft.fft_(lines, axes=(1,))
        for rows, near, block in self._back:
            torch.mm(block, lines[near], out=other[rows])
        torch.mul(other.conj_physical_(), self._across, out=lines)
        fft.ifft_(lines.conj_physical_(), axes=(1,))


def _blocks(kernels: Tensor, *, adjoint: bool) -> list[tuple[slice, slice, Tensor]]:
    """Of the matrix that spreads line i by kernels[i]: each block's rows, columns and values."""
    count, reach, blocks = len(kernels), kernels.shape[1] // 2, []
    kernels = functional.pad(kernels, (0, 1))
    places = torch.arange(count, device=kernels.device)
    for start in range(0, count, _BLOCK_PX):
        rows = slice(start, start + _BLOCK_PX)
        near = slice(max(start - reach, 0), rows.stop + reach)
        source, target = places[near], places[rows, None]
        if adjoint:
            source, target = target, source
        block = kernels[source, (target - source + reach).clamp_(-1, 2 * reach + 1)]
        blocks.append((rows, near, block.conj_physical_() if adjoint else block))
    return blocks
