"""Focus from the rings in a hologram's spectrum.

A wave and its twin interfere, so the power at frequency f goes as 1 + cos(2χ + θ), where χ is the
phase of H(z) and θ depends on how the sample mixes absorption with delay. The score at z is the
strength of rings of that spacing, whatever θ is. It needs one transform of each frame, for any
number of distances, and the twin image is its signal rather than its noise.
"""

import math

import numpy as np
import torch

from unlensed.reconstruction.core.peaks import summits
from unlensed.reconstruction.core.spectral import tapered_spectrum
from unlensed.reconstruction.holography.fit_search import gain_by_reversing
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.propagation import turns_per_um
from unlensed.reconstruction.holography.spectra import Rings, highest_frequency, log_power
from unlensed.reconstruction.result import Monitor, Step

LEAST_SCORE = 5.0
# To reverse a stack, fits must gain by it or, if a narrow peak of rings clearly asks for it, not
# lose much. Set on simulated stacks.
_CLEAR_RINGS, _NARROW = 1.25, 0.1
_LEAST_GAIN, _MOST_LOSS = 0.04, 0.5
_RINGS_PER_PIXEL = 8
_SAMPLES_PER_TURN = 6
_LOG_POWER_VARIANCE = 2 * math.pi**2 / 6  # of white noise, with each frequency present twice
_CHUNK = 1_000_000


def trial_distances(measurement: Measurement, near_um: float, far_um: float) -> list[float]:
    """Spaced finely enough to meet the narrowest peak that there can be."""
    optics, distances = measurement.optics, [near_um]
    top, wavelength_um = highest_frequency(optics), optics.medium_wavelength_um
    while distances[-1] < far_um:
        sine = math.sin(math.atan2(_reach_um(measurement), distances[-1]))
        turns = (1 - math.sqrt(1 - min(sine, top * wavelength_um, 1) ** 2)) / wavelength_um
        distances.append(
            distances[-1] + min(1 / (2 * _SAMPLES_PER_TURN * turns), 0.01 * distances[-1])
        )
    return distances


def ring_scores(
    measurement: Measurement, distances_um: list[float], monitor: Monitor
) -> torch.Tensor:
    """At each distance of the first plane, in units of the score's spread on noise."""
    optics = measurement.optics
    rings = Rings(measurement.shape, optics, measurement.device, _RINGS_PER_PIXEL)
    turns = turns_per_um(rings.frequency**2, optics)
    total = torch.zeros_like(turns, dtype=torch.complex128)
    variance = torch.zeros_like(turns)
    for plane in measurement.planes:
        monitor(Step(0))
        sums = rings.sums(log_power(tapered_spectrum(plane.amplitude.square())))
        trend, signal = rings.envelope(sums)
        # Each ring's frequency counts alike, however long the ring is.
        weight = signal / (rings.frequency / rings.frequency[-1] + 0.04)
        offset_um = plane.distance_um - measurement.planes[0].distance_um
        total += weight * (sums - trend * rings.sizes) * torch.exp(4j * math.pi * offset_um * turns)
        variance += weight**2 * rings.sizes * _LOG_POWER_VARIANCE

    # Only fringes that stay on the sensor can interfere with their twins.
    axial = (turns + 1 / optics.medium_wavelength_um).clamp(min=1e-9)
    spread = (rings.frequency / axial / _reach_um(measurement)).float()
    parts = torch.view_as_real(total).float()
    variance = variance.float()
    distances = torch.tensor(distances_um, dtype=torch.float64, device=turns.device)
    scores, chunks = [], distances.split(max(_CHUNK // rings.count, 1))
    for done, chunk in enumerate(chunks):
        monitor(Step(done / len(chunks)))
        used = slice(max(int((spread * chunk[0] < 1).sum()), 1))
        kept = (1 - chunk.float()[:, None] * spread[used]).clamp_(min=0)
        cycles = -2 * chunk[:, None] * turns[used]
        kept *= cycles.float().clamp_(max=1).square_()  # the sample's own spectrum swamps ring one
        angle = cycles.frac_().float().mul_(-2 * math.pi)
        cosine = angle.cos().mul_(kept) @ parts[used]
        sine = angle.sin_().mul_(kept) @ parts[used]
        strength = torch.hypot(cosine[:, 0] - sine[:, 1], cosine[:, 1] + sine[:, 0])
        scores.append(strength / (kept.square_() @ variance[used]).sqrt().clamp(min=1e-9))
    return torch.cat(scores)


def is_reversed(measurement: Measurement, monitor: Monitor) -> bool:
    """The planes' rings add up only if their distances are in the right order.

    A round sample has rings of its own, which may favour either order, so fits must agree.
    """
    heights_um = measurement.heights_um
    if np.allclose(heights_um, heights_um[::-1], rtol=1e-9):
        return False
    nearest_um = min(measurement.distances_um)
    trials = trial_distances(measurement, 0.8 * nearest_um, 1.2 * nearest_um)
    given, opposite = (
        ring_scores(order, [z + order.distances_um[0] - nearest_um for z in trials], monitor)
        for order in (measurement, measurement.reversed())
    )
    if (top := float(opposite.max())) <= max(LEAST_SCORE, rival := float(given.max())):
        return False
    clear_peaks = summits(
        np.array(trials), opposite.cpu().numpy(), max(top * 0.9, _CLEAR_RINGS * rival)
    )
    asked = any(peak.width < _NARROW for peak in clear_peaks)
    return gain_by_reversing(measurement, monitor) > (-_MOST_LOSS if asked else _LEAST_GAIN)


def _reach_um(measurement: Measurement) -> float:
    return min(measurement.shape) * measurement.optics.pitch_um / 2
