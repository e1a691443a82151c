"""The broad part of a wave's phase at the sensor, as a small least-squares problem.

A frame fixes the wave's amplitude and leaves its phase open. Multiplying the wave by exp(iθ), for a
smooth θ, therefore changes no fringe of that frame, and those of nearby heights only slightly. At
the sample it adds θ cos χ to the phase and takes θ sin χ from the amplitude, where χ = πλzf². So
every way to trade a wide lens for an absorber is some θ, which a coarse grid can hold.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft, spectral
from unlensed.reconstruction.core.spectral import power
from unlensed.reconstruction.networks.problem import Window

FRESNEL_CELLS = 14.0
"""λz over a cell's area, which fixes the cells' size: the first fringe is 3.7 cells wide."""
_BANDS_AN_OCTAVE, _LOWEST_BAND, _BANDS = 2, 1 / 128, 15  # in cycles a cell
_DRIFTING_CHI = 0.01  # below this, slow changes of the light outweigh the pixels' noise
_TWO_FRAME_DOUBT = 4.0  # two frames have nothing left over to show their errors


@dataclass(frozen=True)
class Evidence:
    """What the frames say of θ. Spectra are halves, on the grid of cells."""

    gain: Tensor
    """The spectrum of the log amplitude that the wave lacks at the first height, if θ is 0."""
    coupling: Tensor
    """How much less of it is needed for each unit of θ."""
    response: Tensor
    wanted: Tensor
    """θ filtered by `response` should be `wanted` on the sensor, but for noise of variance 1."""


@dataclass(frozen=True)
class BroadProblem:
    """A batch. Waves have 2 × 2 points to a cell, and their grid repeats."""

    wave: Tensor
    """At the first height, (batch, y, x)."""
    delay: Tensor
    """χ on the wave's frequencies, from the sample to the first height."""
    beyond: Tensor
    """How much further each height is, over the first one's distance, (batch, height)."""
    intensities: Tensor
    """What `intensities_of` should give, (batch, height, y, x)."""
    noise: Tensor
    """Of one cell's amplitude in one frame, (batch, 1, 1)."""
    sensor: Window
    """In cells."""

    @classmethod
    def of_sample(cls, spectrum: Tensor, delay: Tensor, *rest: Any) -> "BroadProblem":
        """From the spectrum of the field at the sample, in place of the wave."""
        onward = spectral.phasor(-delay)
        sent = spectrum * onward
        problem = cls(fft.backward(sent.clone()), delay, *rest)
        vars(problem).update(_back=onward.conj_physical_(), _first_spectrum=sent)
        return problem

    @property
    def cells(self) -> tuple[int, int]:
        return self.wave.shape[1] // 2, self.wave.shape[2] // 2

    @cached_property
    def chi(self) -> Tensor:
        """χ on the half spectrum of the cells."""
        height, width = self.cells
        rows = self.delay[:, : (height + 1) // 2], self.delay[:, -(height // 2) :]
        return torch.cat(rows, 1)[..., : width // 2 + 1]

    @cached_property
    def on_sensor(self) -> Tensor:
        mask = self.delay.new_zeros(self.cells)
        mask[self.sensor] = 1
        return mask

    @cached_property
    def first_intensities(self) -> Tensor:
        return self.intensities_of(self.wave)

    @cached_property
    def _first_spectrum(self) -> Tensor:
        return fft.forward(self.wave)

    def _spectrum_of(self, wave: Tensor) -> Tensor:
        return self._first_spectrum if wave is self.wave else fft.forward(wave)

    @cached_property
    def _back(self) -> Tensor:
        return spectral.phasor(self.delay)

    @cached_property
    def _onward(self) -> list[Tensor]:
        return [spectral.phasor(self.delay * -each[:, None, None]) for each in self.beyond.T[1:]]

    def corrected(self, correction: Tensor) -> Tensor:
        """The wave times exp(correction), which is complex and on the cells."""
        fine = spectral.resampled(correction, self.wave.shape[1:])
        return self.wave * spectral.phasor(fine.imag, fine.real.exp())

    def at_sample(self, wave: Tensor) -> Tensor:
        return fft.backward(self._spectrum_of(wave) * self._back)

    def intensities_of(self, wave: Tensor) -> Tensor:
        spectrum = self._spectrum_of(wave) if self._onward else wave
        further = (_pooled_power(fft.backward(spectrum * step)) for step in self._onward)
        return torch.stack([_pooled_power(wave), *further], 1)

    def evidence(self, wave: Tensor) -> Evidence:
        """Frame k's amplitude changes by α cos Δ + θ sin Δ, where Δ is χ from the first height.

        The log amplitude α is eliminated at each frequency. What neither explains is noise.
        """
        modelled = self.first_intensities if wave is self.wave else self.intensities_of(wave)
        lack = (self.intensities - modelled) / (1 + modelled.clamp(min=1)) * self.on_sensor
        # A frame's brightness is not known.
        lack -= lack[..., *self.sensor].mean((2, 3), keepdim=True) * self.on_sensor
        spectra = fft.half_forward(lack)
        if len(self._onward) == 0:
            nothing = torch.zeros_like(self.chi)
            return Evidence(spectra[:, 0], nothing, nothing, torch.zeros_like(lack[:, 0]))
        turn = self.chi[:, None] * self.beyond[..., None, None]
        cosine, sine = turn.cos(), turn.sin()
        norm = cosine.square().sum(1)
        gain, coupling = (spectra * cosine).sum(1) / norm, (cosine * sine).sum(1) / norm
        sine -= coupling[:, None] * cosine
        response = sine.square().sum(1).sqrt()
        wanted = (spectra * sine).sum(1) / (response + 1e-12)
        variance = self.noise**2 * (1 + _DRIFTING_CHI / (self.chi + 1e-9))
        if spare := len(self._onward) - 1:
            left = power(spectra).sum(1) - power(gain) * norm - power(wanted)
            variance = variance.maximum(self._in_bands(left) / (spare * self.on_sensor.mean()))
        else:
            variance = variance * _TWO_FRAME_DOUBT
        scale = variance.rsqrt()
        return Evidence(
            gain, coupling, response * scale, fft.half_backward(wanted * scale, self.cells)
        )

    def _in_bands(self, powers: Tensor) -> Tensor:
        """Smoothed over rings of frequencies."""
        (height, width), device = self.cells, powers.device
        down = torch.fft.fftfreq(height, device=device)[:, None]
        radius = torch.hypot(down, torch.fft.rfftfreq(width, device=device)).flatten()
        place = (radius / _LOWEST_BAND).clamp(min=1).log2() * _BANDS_AN_OCTAVE
        band, share = place.long(), place.frac()
        values = torch.cat([powers.flatten(1), torch.ones_like(radius)[None]])
        sums = values.new_zeros(len(values), _BANDS).index_add_(1, band, values * (1 - share))
        sums.index_add_(1, band + 1, values * share)
        sums = functional.avg_pool1d(sums, 3, 1, 1)
        means = sums[:-1] / (sums[-1] + 1e-9)
        return torch.lerp(means[:, band], means[:, band + 1], share).view_as(powers)


def pooled(points: Tensor) -> Tensor:
    """From a wave's points to cells."""
    rows = points[..., ::2, :] + points[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(1 / 4)


def _pooled_power(wave: Tensor) -> Tensor:
    """Rows are added first, while their values are still side by side."""
    upper, lower = (torch.view_as_real(wave[..., start::2, :]) for start in (0, 1))
    rows = torch.view_as_complex(upper.square().addcmul_(lower, lower))
    cells = rows[..., ::2] + rows[..., 1::2]
    return (cells.real + cells.imag).mul_(1 / 4)
