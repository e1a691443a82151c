"""The rings that a zone plate leaves in the frames' spectra.

With u = r1² f², a shadow that has grown m times multiplies the picture's spectrum by
sin(π m² u − φ). Summed over the phases with exp(−iφ) and with exp(iφ), the spectra have a product
that goes as exp(−2πi m² u), whatever the picture is. So one transform serves every distance.
"""

import math

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core import fft, spectral
from unlensed.reconstruction.fza.shadows import Shadows

_BINS_A_RING, _TRIALS_A_PEAK, _TRIALS = 16, 64, (50, 4000)
_BAND = 1.1  # of the outermost zone's frequency
_NOISE_SCORE = 5.0  # over the root of the count of frequencies
LEAST_DETAIL = 1.7
"""In rings. A featureless object has only the first, which its shape decides."""


class ZoneRings:
    """Of grey, binned frames. A score is the rings' contrast, from −1 to 1."""

    def __init__(self, shadows: Shadows, frames: Tensor) -> None:
        plate, pitch_um = shadows.plate, shadows.binned_pitch_um
        assert plate
        r1_px = plate.r1_um / pitch_um
        width_px = min((plate.aperture_um or math.inf) / pitch_um, max(shadows.shape))
        self.count = min(_BAND * width_px / r1_px / 2, r1_px / 2) ** 2
        bins = math.ceil(_BINS_A_RING * self.count)
        product, squared_frequency = _product(shadows, frames)
        index = (squared_frequency * (_BINS_A_RING * r1_px**2)).long().clamp_(max=bins).flatten()
        parts = product.real, product.imag, product.abs(), torch.ones_like(product.real)
        sums = torch.stack([torch.bincount(index, each.flatten(), bins + 1) for each in parts])
        real, imaginary, size, frequencies = sums[:, :-1].double().cpu().numpy()
        u = (np.arange(bins) + 0.5) / _BINS_A_RING
        # The picture's own spectrum swamps the first ring, and the crop fades the last ones.
        weight = np.minimum(u / 1.5, 1) ** 2 * (1 - np.sqrt(u * _BINS_A_RING / bins)) / (u + 0.3)
        self._u, self._rings = u, weight * (real + 1j * imaginary) / (weight @ size + 1e-30)
        self._length = fft.fast_size(_TRIALS_A_PEAK * bins)
        self._scores = np.fft.ifft(self._rings, self._length, norm="forward")
        grown = self._scores[self._length // _BINS_A_RING : self._length // 2]
        self.noise_score = _NOISE_SCORE / math.sqrt(frequencies.sum() + 1)
        self.least_score = float(max(self.noise_score, np.abs(grown).max() / 2))
        """Anything less is noise, or the ripple of a peak elsewhere."""

    def scan(self, first: float, last: float) -> tuple[np.ndarray, np.ndarray]:
        """Even steps of the growth m − 1, and the score of each."""
        trials = np.clip(2 * abs(last - first) * self._length / _BINS_A_RING, *_TRIALS)
        growths = np.linspace(first, last, int(trials))
        turns = (1 + growths) ** 2 / _BINS_A_RING  # from one bin to the next
        sums = np.interp(turns * self._length, np.arange(self._length), self._scores, right=0)
        return growths, (sums * np.exp(1j * math.pi * turns)).real

    def detail(self, growth: float) -> float:
        """How many rings out, on average, the frames agree with this growth."""
        agreement = (self._rings * np.exp(2j * math.pi * (1 + growth) ** 2 * self._u)).real
        return float(agreement @ self._u / max(agreement.sum(), 1e-30))


def _product(shadows: Shadows, frames: Tensor) -> tuple[Tensor, Tensor]:
    """With the square of its frequencies, in cycles a pixel."""
    assert shadows.plate
    # Without a Laplacian first, the plate's pedestal would leak all over the spectrum.
    fine = frames.diff(2, 1)[:, :, 1:-1] + frames.diff(2, 2)[:, 1:-1]
    fine /= fine.abs().max().clamp(min=1e-30)
    fy, fx = (torch.fft.fftfreq(n, device=frames.device) for n in fine.shape[1:])
    sums = fine.new_zeros((2, *fine.shape[1:]), dtype=torch.complex64)
    plates = zip(fine, shadows.plate.phases_deg, shadows.binned_centres_px().tolist(), strict=True)
    for image, phase_deg, (down, right) in plates:
        spectrum = spectral.tapered_spectrum(image).mul_(torch.exp(2j * math.pi * right * fx))
        spectrum *= torch.exp(2j * math.pi * down * fy)[:, None]
        turn = complex(np.exp(1j * math.radians(phase_deg)))
        sums[0].add_(spectrum, alpha=1 / turn)
        sums[1].add_(spectrum, alpha=turn)
    return -sums[0] * sums[1].conj(), fy[:, None] ** 2 + fx**2
