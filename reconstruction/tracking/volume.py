"""The space over the sensor, cut into slabs: from a hologram to patches in them, and back.

Only the middle plane of each slab is worked out in full. A swimmer's wave fits into a small patch
of that plane, so all further work on it is cheap.
"""

import math

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.compute import upload
from unlensed.reconstruction.holography.propagation import Propagator, frequencies
from unlensed.reconstruction.optics import Optics

PATCH_PX = 48
SLAB_SPREAD_PX = 11
"""How far sideways the steepest ray goes between a slab's middle and its face."""
MAX_SLABS = 1000
# The scan's band ends at this many cycles over a swimmer's width, and its planes are this many of
# that band's depths of field apart. Tuned on simulated discs 2 to 7 pixels wide.
_SCAN_CYCLES, _SCAN_STEP = 0.85, 1.5
_THINNEST_PX = 4.5
"""The band is no narrower than for this width, as a long swimmer may be thin."""


def depth_per_px(optics: Optics) -> float:
    """The depth over which the steepest ray that the pixels can hold goes one pixel sideways."""
    sine = optics.medium_wavelength_um / (2 * optics.pitch_um)
    return optics.pitch_um * math.sqrt(1 - sine**2) / sine


class Volume:
    """For one shape of frame under a plane wave. Places are in pixels, and may lie off it."""

    def __init__(
        self,
        shape: tuple[int, int],
        optics: Optics,
        range_um: tuple[float, float],
        size_px: float,
        device: torch.device,
    ) -> None:
        self.shape, self.device, (near_um, far_um) = shape, device, range_um
        unit_um = depth_per_px(optics)
        count = max(math.ceil((far_um - near_um) / (2 * SLAB_SPREAD_PX * unit_um)), 1)
        if count > MAX_SLABS:
            raise ValueError(
                f"that range is over {2 * SLAB_SPREAD_PX * MAX_SLABS:,} times the depth of field; "
                "check its units"
            )
        self.slab_um = (far_um - near_um) / count
        self.middles_um = near_um + self.slab_um * (np.arange(count) + 0.5)
        # Half the fringes' reach will do, as the steepest rays carry little of a swimmer's light.
        height, width = (
            fft.fast_size(n + max(min(round(far_um / unit_um / 2), n), 32)) for n in shape
        )
        self.grid = height, width
        propagator = Propagator(self.grid, optics, device)
        self._to_first = propagator.transfer(-self.middles_um[0])
        self._to_next = propagator.transfer(-self.slab_um)
        self._from_first = self._to_first.conj().resolve_conj()
        self._from_next = self._to_next.conj().resolve_conj()

        share = min(2 * _SCAN_CYCLES / min(size_px, _THINNEST_PX), 1)
        self._scan_limit, self._optics = share / (2 * optics.pitch_um), optics
        self._scan_planes = max(math.ceil(self.slab_um * share**2 / (_SCAN_STEP * unit_um)), 1)
        step_um = self.slab_um / self._scan_planes
        sides = [min(fft.fast_size(round(share * n)), n) for n in self.grid]
        self.scan_px = np.divide(self.grid, sides)
        """The size of the scan's pixels."""
        rows, columns = (
            (torch.arange(side, device=device) + side // 2) % side - side // 2 for side in sides
        )
        self._band = rows[:, None], columns
        weights = self.scan_filter(self.grid) / math.sqrt(self.scan_px.prod())
        self._scan_first = (propagator.transfer(-near_um - step_um / 2) * weights)[self._band]
        self._scan_next = propagator.transfer(-step_um)[self._band]

    def scan_filter(self, shape: tuple[int, int]) -> Tensor:
        """Passes a swimmer's own frequencies. Lower ones hold mostly its neighbours' blur."""
        down, across = frequencies(shape, self._optics, self.device)
        share = (torch.hypot(down[:, None], across) / self._scan_limit).float().clamp(max=1)
        return torch.sin(math.pi * share).clamp(min=0).sqrt()

    def spectrum(self, hologram: Tensor) -> Tensor:
        padded = fft.complex_zeros(self.grid, self.device)
        padded[: self.shape[0], : self.shape[1]] = hologram
        return fft.fft_(padded)

    def scan(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """On a coarse grid: the highest intensity at any depth, and the slab that has it."""
        wave = spectrum[self._band] * self._scan_first
        plane = fft.complex_zeros((wave.shape[0], wave.shape[1]), self.device)
        best, brightest, light = torch.zeros((3, *wave.shape), device=self.device)
        slabs = torch.zeros(wave.shape, device=self.device)
        for slab in range(len(self.middles_um)):
            for _ in range(self._scan_planes):
                fft.ifft_(plane.copy_(wave))
                torch.mul(plane.real, plane.real, out=light).addcmul_(plane.imag, plane.imag)
                torch.maximum(brightest, light, out=brightest)
                wave *= self._scan_next
            slabs.masked_fill_(brightest > best, slab)
            best.copy_(brightest)
        return best, slabs

    def patches(self, spectrum: Tensor, slabs: np.ndarray, centres: np.ndarray) -> Tensor:
        """The wave around these centres, each in the middle of its slab. It spoils the spectrum."""
        wave, plane = spectrum.mul_(self._to_first), fft.complex_zeros(self.grid, self.device)
        patches = wave.new_empty((len(slabs), PATCH_PX, PATCH_PX))
        for slab, members in enumerate(self._members(slabs, centres)):
            if slab:
                wave *= self._to_next
            if len(members):
                fft.ifft_(plane.copy_(wave))
                patches[members[:, 0]] = plane[self._pixels(members)]
        return patches

    def hologram(self, patches: Tensor, slabs: np.ndarray, centres: np.ndarray) -> Tensor:
        """The change in intensity that these scattered waves make on the sensor."""
        wave, plane = (fft.complex_zeros(self.grid, self.device) for _ in range(2))
        for slab, members in reversed(list(enumerate(self._members(slabs, centres)))):
            if len(members):
                plane.zero_()
                plane.index_put_(self._pixels(members), patches[members[:, 0]], accumulate=True)
                wave += fft.fft_(plane)
            wave *= self._from_next if slab else self._from_first
        field = fft.ifft_(wave)[: self.shape[0], : self.shape[1]]
        return (field.real + 2).mul_(field.real).addcmul_(field.imag, field.imag)

    def _members(self, slabs: np.ndarray, centres: np.ndarray) -> list[Tensor]:
        """For each slab up to the last that has any, its patches' numbers and centres."""
        order = slabs.argsort(kind="stable")
        members = upload(np.column_stack([order, centres[order]]), self.device)
        return list(members.split(np.bincount(slabs).tolist()))

    def _pixels(self, members: Tensor) -> tuple[Tensor, Tensor]:
        around = torch.arange(PATCH_PX, device=self.device) - PATCH_PX // 2
        rows, columns = ((members[:, k, None] + around) % n for k, n in enumerate(self.grid, 1))
        return rows[:, :, None], columns[:, None]
