"""How strongly a hologram's spectrum shows the rings of each distance.

A wave and its twin interfere, so the power at frequency f goes as 1 + cos(2χ + θ), where χ is the
phase of H(z) and θ depends on how the sample mixes absorption with delay. The score at z is the
strength of rings of that spacing, whatever θ is. It needs one transform of each frame, for any
number of distances, and the twin image is its signal rather than its noise.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.spectral import taper
from unlensed.reconstruction.holography.propagation import turns_per_um
from unlensed.reconstruction.holography.spectra import Rings, highest_frequency, log_power
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Step, unwatched

LEAST_SCORE = 5.0
_RINGS_PER_PIXEL = 8
_SAMPLES_PER_TURN = 6
_LOG_POWER_VARIANCE = 2 * math.pi**2 / 6  # of white noise, with each frequency present twice
_CHUNK = 250_000
_MOST_KEPT_PIXELS, _MOST_KEPT_VALUES = 512**2, 3_000_000


class RingScorer:
    """For frames of one shape. Scores are in units of their spread on noise."""

    def __init__(self, shape: tuple[int, int], optics: Optics, device: torch.device) -> None:
        self._optics, self._reach_um = optics, min(shape) * optics.pitch_um / 2
        self._rings = rings = Rings(shape, optics, device, _RINGS_PER_PIXEL, half=True)
        self._window = taper(shape[0], device)[:, None] * taper(shape[1], device)
        self.turns = turns_per_um(rings.frequency**2, optics)
        # Each ring's frequency counts alike, however long the ring is.
        self._weight = 1 / (rings.frequency / rings.frequency[-1] + 0.04)
        # Only fringes that stay on the sensor can interfere with their twins.
        axial = (self.turns + 1 / optics.medium_wavelength_um).clamp(min=1e-9)
        self._spread = (rings.frequency / axial / self._reach_um).float()
        self._kept: tuple[Sequence[float], list[Tensor]] = (), []
        self._trials: tuple[tuple[float, float] | None, list[float]] = None, []

    def trial_distances(self, near_um: float, far_um: float) -> list[float]:
        """Spaced finely enough to meet the narrowest peak that there can be."""
        ends_um, distances = self._trials
        if ends_um == (near_um, far_um):
            return distances
        wavelength_um, distances = self._optics.medium_wavelength_um, [near_um]
        steepest = min(highest_frequency(self._optics) * wavelength_um, 1)
        while (last_um := distances[-1]) < far_um:
            sine = min(self._reach_um / math.hypot(self._reach_um, last_um), steepest)
            turns = (1 - math.sqrt(1 - sine**2)) / wavelength_um
            distances.append(last_um + min(1 / (2 * _SAMPLES_PER_TURN * turns), 0.01 * last_um))
        self._trials = (near_um, far_um), distances
        return distances

    def ripples(self, intensities: Tensor) -> tuple[Tensor, Tensor]:
        """For each of (n, y, x) and each ring: the log power over its trend, and its variance."""
        images = (intensities - intensities.mean((1, 2), keepdim=True)).mul_(self._window)
        sums = self._rings.sums(log_power(fft.half_forward(images)))
        trend, signal = self._rings.envelope(sums)
        weight, sizes = signal * self._weight, self._rings.sizes
        return weight * (sums - trend * sizes), weight.square_() * (sizes * _LOG_POWER_VARIANCE)

    def scores_of(self, intensities: Tensor, distances_um: Sequence[float]) -> Tensor:
        """(n, distances), for each image alone."""
        return self.scores(*self.ripples(intensities), distances_um, unwatched)

    def scores(
        self, ripples: Tensor, variances: Tensor, distances_um: Sequence[float], monitor: Monitor
    ) -> Tensor:
        """Ripples may be complex, as those of a stack are once they have been added up."""
        count, variances, scores = len(ripples), variances.float(), []
        parts = (
            torch.cat([ripples.real, ripples.imag]) if ripples.is_complex() else ripples
        ).float()
        for cosine, sine, weight in self._templates(distances_um, monitor):
            used = slice(cosine.shape[1])
            along, across = (parts[:, used] @ each.T for each in (cosine, sine))
            if ripples.is_complex():
                along, across = along[:count] - across[count:], along[count:] + across[:count]
            spread = (variances[:, used] @ weight.T).sqrt_().clamp_(min=1e-9)
            scores.append(torch.hypot(along, across).div_(spread))
        return torch.cat(scores, 1)

    def _templates(self, distances_um: Sequence[float], monitor: Monitor) -> Iterator[Tensor]:
        """Kept if they are small, as the next frame of a live view asks for the same."""
        kept_um, templates = self._kept
        if kept_um == distances_um:
            yield from templates
            return
        distances = torch.tensor(distances_um, dtype=torch.float64, device=self.turns.device)
        step, templates = max(_CHUNK // self._rings.count, 1), []
        keeps = len(distances_um) * self._rings.count <= _MOST_KEPT_VALUES
        for start in range(0, len(distances_um), step):
            monitor(Step(start / len(distances_um)))
            template = self._template(distances[start : start + step, None], distances_um[start])
            templates += [template] * keeps
            yield template
        if keeps:
            self._kept = distances_um, templates

    def _template(self, distances_um: Tensor, nearest_um: float) -> Tensor:
        """The rings' cosines and sines, each times its weight, and the weight's square."""
        sine = self._reach_um / math.hypot(self._reach_um, max(nearest_um, 0))
        share = sine / self._optics.medium_wavelength_um / highest_frequency(self._optics)
        used = slice(math.ceil(share * self._rings.count))
        kept = (1 - distances_um.float() * self._spread[used]).clamp_(min=0)
        cycles = -2 * distances_um * self.turns[used]
        kept *= cycles.float().clamp_(max=1).square_()  # the sample's own spectrum swamps ring one
        angle = cycles.frac_().float().mul_(-2 * math.pi)
        template = angle.new_empty(3, *angle.shape)
        torch.cos(angle, out=template[0])
        torch.sin(angle, out=template[1])
        template[2] = kept
        return template.mul_(kept)


_kept_scorer = lru_cache(maxsize=3)(RingScorer)


def ring_scorer(shape: tuple[int, int], optics: Optics, device: torch.device) -> RingScorer:
    """Those for small frames are kept, for the next frame of a live view."""
    make = _kept_scorer if math.prod(shape) <= _MOST_KEPT_PIXELS else RingScorer
    return make(shape, optics, device)
