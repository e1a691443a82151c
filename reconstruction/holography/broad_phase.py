"""Giving a fitted field the broad phase that iteration flattens."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core import fft, spectral
from unlensed.reconstruction.holography.forward_model import ForwardModel, averaged
from unlensed.reconstruction.holography.propagation import turns_per_um
from unlensed.reconstruction.networks.broad import BroadNet
from unlensed.reconstruction.networks.broad_problem import FRESNEL_CELLS, BroadProblem
from unlensed.reconstruction.networks.metadata import shipped
from unlensed.reconstruction.networks.weights import ready_network

MOST_HEIGHTS = 6
_USUAL_ROUNDS, _SETTLED_RAD = 3, 0.3
_MOST_ROUNDS, _STILL_GROWING, _LEAST_GROWTH_RAD = 12, 1.004, 0.0005
_BROAD_CHI = 1.3  # of what is finer than the first fringe, one frame tells the cells nothing new
_RIM_CELLS = 6  # some of their light misses the sensor
_PATCH_CHI, _WIDEST_CHI, _SHADE_CHI = 0.25, 0.02, 0.005  # about 4, 12 and 25 fringes wide
_STANDING_OUT, _FAINTEST_PATCH = 6, 0.003  # times the median deviation; of the amplitude
_LEAST_SIDE_CELLS = 8
_LEAST_NOISE = 1e-4


@dataclass(frozen=True)
class Breadth:
    """What the search for broad phase found out. Phases are spreads over the frame, in radians."""

    misfit: float
    noise: float
    """Of the amplitude, as `ForwardModel.misfit_and_noise` gives them."""
    phase_rad: float
    disputed_rad: float
    """What the frames would change by themselves, if nothing were assumed of the sample."""
    unexplained_rad: float
    """What would account for patches brighter than the light, which no absorber makes."""
    lacking_rad: float
    """What was found but not added."""
    width_fringes: float
    """The phase's spread over its slope, in widths of the first fringe."""


@torch.no_grad()
def broad_phase(
    model: ForwardModel, x: Tensor, pause: Callable[[], None], *, add: bool = True
) -> Breadth:
    """Find it for a field on the model's grid that fits the frames, and add it in place."""
    network = ready_network(shipped("broad"), x.device).network
    assert isinstance(network, BroadNet)
    model.pause = pause
    problem, sizes = broad_problem(model, x, cell_grid(model))
    rim = min(_RIM_CELLS, min(problem.on_sensor[problem.sensor].shape) // 4)
    inner = np.s_[..., rim : -rim or None, rim : -rim or None]
    added = torch.zeros_like(problem.on_sensor[problem.sensor][inner])
    for count, found in enumerate(
        islice(network.rounds(problem, pause), _MOST_ROUNDS if add else 2), 1
    ):
        change, before = found.change[0, *problem.sensor][inner], found.guesses[0, 0][inner]
        added += change
        phase = before + change
        # The widest phase comes slowly, round after round.
        grows = phase.std() > _STILL_GROWING * before.std() + _LEAST_GROWTH_RAD
        moves = (change - change.mean()).abs().max() > _SETTLED_RAD
        if not (grows | moves & (count < _USUAL_ROUNDS)):
            break
    if add:
        nearest = min(range(len(model.planes)), key=lambda k: abs(model.planes[k].distance_um))
        correction = found.correction[0]
        if len(model.planes) == 1:
            spectrum = fft.half_forward(spectral.as_planes(correction))
            spectrum *= (-((problem.chi / _BROAD_CHI) ** 4)).exp()
            correction = torch.complex(*fft.half_backward(spectrum, problem.cells))
        model.modulate_(x, nearest, correction)
    disputed, unexplained = (
        found.guesses[0, 1][inner] - before,
        _lens_for(found.absorption[0])[inner],
    )
    spreads = torch.stack(
        [each.std() for each in (phase, disputed, unexplained, added * (not add))]
    )
    slope = torch.hypot(phase.diff().std(), phase.diff(dim=0).std()) * FRESNEL_CELLS**0.5
    return Breadth(*torch.cat([sizes, spreads, spreads[:1] / (slope + 1e-9)]).tolist())


def _lens_for(amplitude: Tensor) -> Tensor:
    """The phase that would gather the light of the bright patches that stand out from the rest."""
    shape = len(amplitude), amplitude.shape[1]
    down = torch.fft.fftfreq(shape[0], device=amplitude.device)[:, None]
    chi = (
        math.pi
        * FRESNEL_CELLS
        * (down**2 + torch.fft.rfftfreq(shape[1], device=amplitude.device) ** 2)
    )
    # Clipped from below, or a dark object would hide a bright patch beside it.
    level = (sample := amplitude[::2, ::2]).median()
    lit = amplitude.maximum(level - 3 * (sample - level).abs().median())
    blurs = torch.stack([-chi / _PATCH_CHI, -chi / _SHADE_CHI]).exp_()
    parts = torch.stack([lit, (level - amplitude).clamp_(min=0)])
    smooth, shade = fft.half_backward(fft.half_forward(parts) * blurs, shape)
    bright = smooth - smooth[::2, ::2].median()
    # Near wide absorbers the light's own level is taken too low.
    bright *= bright > _STANDING_OUT * bright[::2, ::2].abs().median() + _FAINTEST_PATCH + 2 * shade
    return fft.half_backward(fft.half_forward(bright) * (chi / (chi**2 + _WIDEST_CHI**2)), shape)


def cell_grid(model: ForwardModel) -> tuple[int, int]:
    """Cells are never finer than pixels, and at least a few of them span the sensor."""
    measurement = model.measurement
    nearest_um = min(measurement.distances_um, key=abs)
    cell_px = math.sqrt(abs(measurement.optics.fresnel_px(nearest_um)) / FRESNEL_CELLS)
    cell_px = max(min(cell_px, min(measurement.shape) / _LEAST_SIDE_CELLS), 1)
    height, width = (fft.nearest_fast_size(n / cell_px) for n in model.grid)
    return height, width


def broad_problem(
    model: ForwardModel, x: Tensor, cells: tuple[int, int]
) -> tuple[BroadProblem, Tensor]:
    """For a field on the model's grid. Also its misfit and noise."""
    measurement, device = model.measurement, x.device
    optics, points = measurement.optics, (2 * cells[0], 2 * cells[1])
    order = sorted(range(len(model.planes)), key=lambda k: abs(model.planes[k].distance_um))
    picks = np.linspace(0, len(order) - 1, min(len(order), MOST_HEIGHTS)).round().astype(int)
    order = [order[pick] for pick in picks]
    distances_um = [model.planes[index].distance_um for index in order]
    fy, fx = (
        torch.fft.rfftfreq(n, optics.pitch_um * whole / n, dtype=torch.float64, device=device)
        for n, whole in zip(points, model.grid, strict=True)
    )
    delay = turns_per_um(fy[:, None] ** 2 + fx**2, optics).mul_(-2 * math.pi * distances_um[0])
    delay = delay.float()[None]
    for axis in (2, 1):  # the negative frequencies
        delay = torch.cat([delay, delay.narrow(axis, 1, delay.shape[axis] - 2).flip(axis)], axis)
    spectrum = spectral.resized(model.spectrum_of(x)[None], points, soft=True)

    lacks, sizes = [], []
    for index in reversed(order):  # the nearest last, as its wave is the one to be modulated
        lacks.append(averaged(lack := model.lack(index), cells))
        sizes.append(model.misfit_and_noise(lack))
    misfit_and_noise = torch.stack(sizes).mean(0)
    scales = [n / whole for n, whole in zip(cells, model.grid, strict=True)]
    rows, columns = (
        slice(math.ceil(start * scale - 0.01), math.floor((start + n) * scale + 0.01))
        for start, n, scale in zip(model.corner, measurement.shape, scales, strict=True)
    )
    beyond = [each / distances_um[0] - 1 if distances_um[0] else 0.0 for each in distances_um]
    problem = BroadProblem.of_sample(
        spectrum,
        delay,
        torch.tensor([beyond], device=device),
        torch.stack(lacks[::-1])[None],
        (misfit_and_noise[1] * math.sqrt(math.prod(scales))).clamp(min=_LEAST_NOISE).view(1, 1, 1),
        (rows, columns),
    )
    # The points lack the finest fringes, so the frames are given as what the model misses.
    problem.intensities.add_(problem.first_intensities)
    return problem, misfit_and_noise
