"""Holograms' spectra, and what in them is signal."""

import math

import torch
from torch.nn import functional

from unlensed.reconstruction.holography.propagation import frequencies
from unlensed.reconstruction.optics import Optics

_ENVELOPE_BINS, _ENVELOPE_BLUR_BINS = 100, 4
_LEAST_SIGNAL = 0.05


def highest_frequency(optics: Optics) -> float:
    return min(0.5 / optics.pitch_um, 1 / optics.medium_wavelength_um)


class Rings:
    """An FFT grid's frequencies in thin rings, up to the highest that carries light."""

    def __init__(
        self, shape: tuple[int, int], optics: Optics, device: torch.device, per_pixel: int
    ) -> None:
        top = highest_frequency(optics)
        fy, fx = (axis.float() for axis in frequencies(shape, optics, device))
        # Whole numbers of rings to each bin of the envelope.
        self.count = _ENVELOPE_BINS * math.ceil(
            per_pixel * max(shape) * optics.pitch_um * top / _ENVELOPE_BINS
        )
        self.index = (
            torch.hypot(fy[:, None], fx).mul_(self.count / top).int().clamp_(max=self.count)
        )
        self.frequency = (torch.arange(self.count, device=device).double() + 0.5) * (
            top / self.count
        )
        self.sizes = self.sums(None)

    def sums(self, values: torch.Tensor | None) -> torch.Tensor:
        weights = None if values is None else values.flatten().double()
        return torch.bincount(self.index.flatten(), weights, self.count + 1)[:-1].double()

    def envelope(self, log_power_sums: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each ring: the trend of the log power, and the share of it that is not noise."""
        sums, sizes = (
            each.view(_ENVELOPE_BINS, -1).sum(1) for each in (log_power_sums, self.sizes)
        )
        place = torch.arange(_ENVELOPE_BINS, device=sums.device).double()
        blur = torch.exp(-0.5 * ((place[:, None] - place) / _ENVELOPE_BLUR_BINS) ** 2) * (sizes > 0)
        coarse = blur @ (sums / sizes.clamp(min=1)) / blur.sum(1)
        trend = functional.interpolate(coarse[None, None], self.count, mode="linear")[0, 0]
        return trend, (1 - torch.exp(coarse.min() - trend)).clamp(min=_LEAST_SIGNAL)


def log_power(spectrum: torch.Tensor) -> torch.Tensor:
    return (spectrum.real * spectrum.real).addcmul_(spectrum.imag, spectrum.imag).add_(1e-20).log_()
