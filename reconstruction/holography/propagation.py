"""The angular-spectrum transfer function."""

import math
from functools import cached_property

import torch

from unlensed.reconstruction import fft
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
        self.shape, self.optics, self._frame_shape = shape, optics, frame_shape
        self._fy, self._fx = (
            torch.fft.rfftfreq(n, optics.pitch_um, dtype=torch.float64, device=device)
            for n in shape
        )

    @cached_property
    def turns_per_um(self) -> torch.Tensor:
        """In double precision, as z times this runs to thousands. Stored column by column."""
        return turns_per_um(self._fx[:, None] ** 2 + self._fy**2, self.optics).mT

    def quadrant(self, distance_um: float) -> torch.Tensor:
        """The real and imaginary parts of H(distance_um), as float32 (2, fy, fx)."""
        angle = (self.turns_per_um.mT * distance_um).frac_().float().mul_(2 * math.pi)
        parts = angle.new_empty(2, *angle.shape)
        torch.cos(angle, out=parts[0])
        torch.sin(angle, out=parts[1])
        passed = self._passband(abs(distance_um))
        return parts.mT if passed is None else parts.mT.mul_(passed)

    def transfer(self, distance_um: float, shift_um: tuple[float, float] = (0, 0)) -> torch.Tensor:
        """H on the whole grid as complex64, followed by a shift (down, right)."""
        quadrant = torch.complex(*self.quadrant(distance_um).contiguous())
        whole = fft.complex_zeros(self.shape, quadrant.device)
        (fy, fx), (height, width) = frequencies(self.shape, self.optics, whole.device), self.shape
        down, right = (
            torch.exp(-2j * math.pi * shift * f).to(whole.dtype)
            for shift, f in zip(shift_um, (fy, fx), strict=True)
        )
        rows, columns = quadrant.shape
        torch.mul(quadrant, right[:columns], out=whole[:rows, :columns])
        torch.mul(
            quadrant[:, 1 : (width + 1) // 2].flip(1), right[columns:], out=whole[:rows, columns:]
        )
        whole[rows:] = whole[1 : (height + 1) // 2].flip(0)
        return whole.mul_(down[:, None])

    def _passband(self, distance_um: float) -> torch.Tensor | None:
        """Which waves propagate and stay on the grid; None if all do."""
        wavenumber, pitch_um = 1 / self.optics.medium_wavelength_um, self.optics.pitch_um
        # A ray travels z fx / fz sideways, so it stays within a reach r if fz >= fx z / r.
        slopes = [0.0, 0.0]
        if self._frame_shape:
            margins = zip(self.shape, self._frame_shape, strict=True)
            slopes = [distance_um / ((whole - frame) * pitch_um) for whole, frame in margins]
        if (2 + max(slopes) ** 2) * (0.5 / pitch_um) ** 2 < wavenumber**2:
            return None
        fy, fx = self._fy[:, None], self._fx
        least_axial = torch.maximum(fy * slopes[0], fx * slopes[1])
        passed: torch.Tensor = self.turns_per_um + wavenumber > least_axial + 1e-12 * wavenumber
        return passed
