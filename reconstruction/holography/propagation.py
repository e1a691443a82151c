"""The angular-spectrum transfer function."""

import math
from collections.abc import Iterator

import torch

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.compute import row_blocks
from unlensed.reconstruction.optics import Optics


def padded_shape(shape: tuple[int, int], optics: Optics, distance_um: float) -> tuple[int, int]:
    """A fast FFT size on which no light that leaves one edge comes back in at the other.

    A ray that travels further sideways than the frame is wide cannot matter, so the margin stops
    there and `Propagator` drops such rays.
    """
    height, width = (fft.fast_size(n + optics.margin_px(distance_um, max(n, 64))) for n in shape)
    return height, width


def frequencies(shape: tuple[int, int], optics: Optics, device: torch.device) -> list[torch.Tensor]:
    """fy and fx of an FFT grid, in cycles a micrometre."""
    return [
        torch.fft.fftfreq(n, optics.pitch_um, dtype=torch.float64, device=device) for n in shape
    ]


def turns_per_um(squared_frequency: torch.Tensor, optics: Optics) -> torch.Tensor:
    """√(1/λ² − f²) − 1/λ, which is −1/λ for evanescent waves. Needs double precision."""
    wavenumber = 1 / optics.medium_wavelength_um
    return (wavenumber**2 - squared_frequency).clamp_(min=0).sqrt_().sub_(wavenumber)


class Propagator:
    """H(z) = exp(i 2π z (√(1/λ² − f²) − 1/λ)) on the frequencies fy, fx ≥ 0 of an FFT grid.

    The carrier is dropped, so the background's phase does not turn with z. Evanescent waves are
    zeroed. If `frame_shape` is given, the rest of the grid is padding, and rays that would cross
    it and wrap around are zeroed too.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        optics: Optics,
        device: torch.device,
        frame_shape: tuple[int, int] | None = None,
    ) -> None:
        self._shape, self._optics, self._frame_shape = shape, optics, frame_shape
        self._fy, self._fx = frequencies(shape, optics, device)
        self._half_y, self._half_x = (f[: len(f) // 2 + 1].abs() for f in (self._fy, self._fx))
        self._turns = turns_per_um(self._half_y[:, None] ** 2 + self._half_x**2, optics)

    def quadrant_blocks(
        self, distance_um: float
    ) -> Iterator[tuple[slice, torch.Tensor, torch.Tensor]]:
        """Runs of rows of the quadrant, with the real and imaginary parts of H there as float32."""
        for rows in row_blocks(self._turns):
            # z times the turns runs to thousands, so whole turns go before single precision comes.
            angle = (self._turns[rows] * distance_um).frac_().float().mul_(2 * math.pi)
            real, imaginary = angle.cos(), angle.sin_()
            if (passed := self._passband(abs(distance_um), rows)) is not None:
                real = real.mul_(passed)
                imaginary = imaginary.mul_(passed)
            yield rows, real, imaginary

    def transfer(
        self,
        distance_um: float,
        shift_um: tuple[float, float] = (0, 0),
        out: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """H on the whole grid as complex64, followed by a shift (down, right)."""
        whole = fft.complex_zeros(self._shape, self._fy.device) if out is None else out
        height, width = self._shape
        down, right = (
            torch.exp(-2j * math.pi * shift * f).to(whole.dtype)
            for shift, f in zip(shift_um, (self._fy, self._fx), strict=True)
        )
        for rows, real, imaginary in self.quadrant_blocks(distance_um):
            half = torch.complex(real, imaginary)
            block = torch.cat([half, half[:, 1 : (width + 1) // 2].flip(1)], 1).mul_(right)
            torch.mul(block, down[rows, None], out=whole[rows])
            first = max(rows.start, 1)  # row 0 has no mirror image
            mirror = slice(height + 1 - rows.stop, height + 1 - first)
            torch.mul(block[first - rows.start :].flip(0), down[mirror, None], out=whole[mirror])
        return whole

    def _passband(self, distance_um: float, rows: slice) -> torch.Tensor | None:
        """Which waves propagate and stay on the grid; None if all do."""
        wavenumber, pitch_um = 1 / self._optics.medium_wavelength_um, self._optics.pitch_um
        # A ray travels z fx / fz sideways, so it stays within a reach r if fz >= fx z / r.
        slopes = [0.0, 0.0]
        if self._frame_shape:
            margins = zip(self._shape, self._frame_shape, strict=True)
            slopes = [distance_um / ((whole - frame) * pitch_um) for whole, frame in margins]
        if (2 + max(slopes) ** 2) * (0.5 / pitch_um) ** 2 < wavenumber**2:
            return None
        least_axial = torch.maximum(self._half_y[rows, None] * slopes[0], self._half_x * slopes[1])
        return self._turns[rows] > least_axial - (1 - 1e-12) * wavenumber
