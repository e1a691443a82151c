"""Holograms' spectra, and what in them is signal."""

import math

import torch
from torch.nn import functional

from unlensed.reconstruction.core.spectral import power
from unlensed.reconstruction.holography.propagation import frequencies
from unlensed.reconstruction.optics import Optics

_ENVELOPE_BINS, _ENVELOPE_BLUR_BINS = 100, 4
_LEAST_SIGNAL = 0.05


def highest_frequency(optics: Optics) -> float:
    return min(0.5 / optics.pitch_um, 1 / optics.medium_wavelength_um)


class Rings:
    """An FFT grid's frequencies in thin rings, up to the highest that carries light.

    With `half`, spectra are those of real images, and hold only fx >= 0.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        optics: Optics,
        device: torch.device,
        per_pixel: int,
        *,
        half: bool = False,
    ) -> None:
        top, self._copies = highest_frequency(optics), None
        fy, fx = (axis.float() for axis in frequencies(shape, optics, device))
        if half:
            fx = fx[: shape[1] // 2 + 1]
            self._copies = 1.0 + (2 * torch.arange(len(fx), device=device) % shape[1] > 0)
        # Whole numbers of rings to each bin of the envelope.
        self.count = _ENVELOPE_BINS * math.ceil(
            per_pixel * max(shape) * optics.pitch_um * top / _ENVELOPE_BINS
        )
        radii = (fy[:, None] ** 2 + fx**2).sqrt_().mul_(self.count / top)
        self.index = radii.clamp_(max=self.count).long()
        self.frequency = (torch.arange(self.count, device=device).double() + 0.5) * (
            top / self.count
        )
        self.sizes = self.sums(radii.fill_(1))
        sizes = self.sizes.view(_ENVELOPE_BINS, -1).sum(1)
        place = torch.arange(_ENVELOPE_BINS, device=device).double()
        blur = torch.exp(-0.5 * ((place[:, None] - place) / _ENVELOPE_BLUR_BINS) ** 2) * (sizes > 0)
        self._smoothing = (blur / sizes.clamp(min=1) / blur.sum(1, keepdim=True)).T

    def sums(self, values: torch.Tensor) -> torch.Tensor:
        """Over the last two axes. The values may be overwritten."""
        values = (values if self._copies is None else values.mul_(self._copies)).flatten(-2)
        sums = values.new_zeros(*values.shape[:-1], self.count + 1)
        return sums.scatter_add_(-1, self.index.view(-1).expand_as(values), values)[
            ..., :-1
        ].double()

    def envelope(self, log_power_sums: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each ring: the trend of the log power, and the share of it that is not noise."""
        coarse = log_power_sums.unflatten(-1, (_ENVELOPE_BINS, -1)).sum(-1) @ self._smoothing
        trend = functional.interpolate(
            coarse.view(1, -1, _ENVELOPE_BINS), self.count, mode="linear"
        )
        trend = trend.view_as(log_power_sums)
        noise = coarse.amin(-1, keepdim=True)
        return trend, (1 - torch.exp(noise - trend)).clamp_(min=_LEAST_SIGNAL)


def log_power(spectrum: torch.Tensor) -> torch.Tensor:
    return power(spectrum).add_(1e-20).log_()
