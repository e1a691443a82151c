"""The angular-spectrum transfer function."""

import math
from functools import cached_property

import torch

from .. import fft
from ..optics import Optics


def padded_shape(shape: tuple[int, int], optics: Optics, distance_um: float) -> tuple[int, int]:
    """A fast FFT size on which no light that leaves one edge comes back in at the other.

    A ray that travels further sideways than the frame is wide cannot matter, so the margin stops
    there and `Propagator` drops such rays.
    """
    height, width = (fft.fast_size(n + optics.margin_px(distance_um, max(n, 64))) for n in shape)
    return height, width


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
        wavenumber = 1 / self.optics.medium_wavelength_um
        axial_squared = (wavenumber**2 - self._fx**2)[:, None] - self._fy**2
        turns: torch.Tensor = axial_squared.clamp_(min=0).sqrt_().sub_(wavenumber).mT
        return turns

    def quadrant(self, distance_um: float) -> torch.Tensor:
        """The real and imaginary parts of H(distance_um), as float32 (2, fy, fx)."""
        angle = (self.turns_per_um.mT * distance_um).frac_().float().mul_(2 * math.pi)
        parts = angle.new_empty(2, *angle.shape)
        torch.cos(angle, out=parts[0])
        torch.sin(angle, out=parts[1])
        passed = self._passband(abs(distance_um))
        return parts.mT if passed is None else parts.mT.mul_(passed)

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
