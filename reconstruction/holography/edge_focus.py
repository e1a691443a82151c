"""Focus from how tightly the fringes gather when they are sent back to the sample.

Plain sharpness is ruled by the strongest part of a hologram, its shadow, and so favours the
sensor's own plane. Here the fringes are first made equally strong at every frequency and place.
They then look like noise at every distance but the one at which they meet in edges and points.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.holography.focus_patches import Pyramid, blurred, busiest
from unlensed.reconstruction.holography.padding import pad
from unlensed.reconstruction.holography.propagation import Propagator
from unlensed.reconstruction.holography.spectra import Rings, log_power
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Step

_SIDE_PX, _MARGIN_PX = 256, 32
_BEST_SPREAD_PX = 170
_CHANCE = 0.1  # the kurtosis that noise may have
_LOWEST = 0.15  # of the highest frequency; below it lie uneven light and the sample's outline
_FRINGE_PX, _SHADOW_PX, _LIGHT_PX = 2.5, 4.0, 50.0
_QUIET = 0.1  # of the median power; weaker places are not raised any further


def edge_scores(pyramid: Pyramid, distances_um: np.ndarray, monitor: Monitor) -> np.ndarray:
    """Each distance is judged at the binnings that suit it, and scores only if they agree."""
    total, weights = np.zeros((2, len(distances_um)))
    for level in pyramid.levels:
        octaves = np.log2(level.optics.fresnel_px(1) * distances_um / _BEST_SPREAD_PX)
        if level is pyramid.levels[0]:
            octaves = octaves.clip(min=0)
        if level is pyramid.levels[-1]:
            octaves = octaves.clip(max=0)
        weight = 1 - np.abs(octaves) / 2
        if (used := weight > 0).any():
            scores = _scores(busiest(level, _SIDE_PX), level.optics, distances_um[used], monitor)
            total[used] += weight[used] * np.log(scores.clip(min=0) + _CHANCE)
            weights[used] += weight[used]
    return np.exp(total / weights) - _CHANCE


def _scores(
    intensity: Tensor, optics: Optics, distances_um: np.ndarray, monitor: Monitor
) -> np.ndarray:
    height, width = intensity.shape
    grid = fft.fast_size(height + _MARGIN_PX), fft.fast_size(width + _MARGIN_PX)
    fringes = _equalised(intensity, optics, grid)
    spectrum = fft.fft_(functional.pad(fringes, (0, grid[1] - width, 0, grid[0] - height)) + 0j)
    propagator, scores = Propagator(grid, optics, intensity.device), []
    for distance_um in distances_um.tolist():
        monitor(Step(0))
        field = fft.ifft_(propagator.transfer(-distance_um).mul_(spectrum))[:height, :width]
        scores.append(kurtosis(field))
    return torch.stack(scores).cpu().numpy()


def kurtosis(field: Tensor) -> Tensor:
    """Less that of complex noise."""
    power = (field.real * field.real).addcmul_(field.imag, field.imag).flatten()
    return power.dot(power) * len(power) / (power.sum().square() + 1e-20) - 2


def whitened_(spectrum: Tensor, optics: Optics, lowest: float = _LOWEST) -> Tensor:
    """With all frequencies equally strong, but for noise and those below a share of the top."""
    rings = Rings((len(spectrum), spectrum.shape[1]), optics, spectrum.device, 1)
    trend, signal = rings.envelope(rings.sums(log_power(spectrum)))
    high = 1 - torch.exp(-((rings.frequency / rings.frequency[-1] / lowest) ** 2))
    gain = functional.pad(torch.exp(-trend / 2) * signal.sqrt() * high, (0, 1)).float()
    return spectrum.mul_(gain[rings.index])


def _equalised(intensity: Tensor, optics: Optics, grid: tuple[int, int]) -> Tensor:
    spectrum = fft.fft_(pad(intensity - intensity.mean(), grid) + 0j)
    fringes = fft.ifft_(whitened_(spectrum, optics)).real
    fringes = fringes[: intensity.shape[0], : intensity.shape[1]]
    power = blurred(fringes.square(), _FRINGE_PX)
    # In a shadow there is no reference wave, so what looks like fringes is the sample's speckle.
    lit = blurred(intensity, _SHADOW_PX) / (blurred(intensity, _LIGHT_PX) + 1e-9)
    return fringes * (power + _QUIET * power.median() + 1e-20).rsqrt() * lit.clamp(0, 1) ** 3
