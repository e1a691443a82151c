"""Giving a fitted field the broad phase that iteration flattens."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from unlensed.reconstruction import fft
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.propagation import turns_per_um
from unlensed.reconstruction.networks.broad import BroadNet, Round
from unlensed.reconstruction.networks.broad_problem import FRESNEL_CELLS, BroadProblem
from unlensed.reconstruction.networks.card import shipped
from unlensed.reconstruction.networks.problem import fresnel_px
from unlensed.reconstruction.networks.weights import ready_network

_MOST_HEIGHTS, _ROUNDS = 6, 3
_LEAST_SIDE_CELLS = 8
_LEAST_NOISE = 1e-4


@dataclass(frozen=True)
class Breadth:
    """What the search for broad phase found out on its way."""

    last: Round
    problem: BroadProblem
    misfit: float
    noise: float


@torch.no_grad()
def add_broad_phase_(model: ForwardModel, x: Tensor, pause: Callable[[], None]) -> Breadth:
    """To a field on the model's grid that fits the frames."""
    network = ready_network(shipped("broad"), x.device).network
    assert isinstance(network, BroadNet)
    model.pause = pause
    problem, sizes = broad_problem(model, x, cell_grid(model))
    *_, last = islice(network.rounds(problem, pause), _ROUNDS)
    nearest = min(range(len(model.planes)), key=lambda k: abs(model.planes[k].distance_um))
    model.modulate_(x, nearest, last.correction[0])
    return Breadth(last, problem, *sizes.tolist())


def cell_grid(model: ForwardModel) -> tuple[int, int]:
    """Cells are never finer than pixels, and at least a few of them span the sensor."""
    measurement = model.measurement
    nearest_um = min(measurement.distances_um, key=abs)
    cell_px = math.sqrt(abs(fresnel_px(measurement.optics, nearest_um)) / FRESNEL_CELLS)
    cell_px = max(min(cell_px, min(measurement.shape) / _LEAST_SIDE_CELLS), 1)
    height, width = (fft.nearest_fast_size(n / cell_px) for n in model.grid)
    return height, width


def broad_problem(
    model: ForwardModel, x: Tensor, cells: tuple[int, int]
) -> tuple[BroadProblem, Tensor]:
    """For a field on the model's grid. Also its misfit and noise, as `ForwardModel.lack`."""
    measurement, device = model.measurement, x.device
    optics, points = measurement.optics, (2 * cells[0], 2 * cells[1])
    order = sorted(range(len(model.planes)), key=lambda k: abs(model.planes[k].distance_um))
    picks = torch.linspace(0, len(order) - 1, min(len(order), _MOST_HEIGHTS)).round().long()
    order = [order[pick] for pick in picks.tolist()]
    distances_um = [model.planes[index].distance_um for index in order]
    fy, fx = (
        torch.fft.fftfreq(n, optics.pitch_um * whole / n, dtype=torch.float64, device=device)
        for n, whole in zip(points, model.grid, strict=True)
    )
    delay = turns_per_um(fy[:, None] ** 2 + fx**2, optics).mul_(-2 * math.pi * distances_um[0])
    delay = delay.float()[None]
    spectrum = model.spectrum_of(x)
    wave = fft.backward(fft.resized(spectrum[None], points, soft=True) * fft.phasor(-delay))

    lacks, sizes = zip(*(model.lack(index, cells) for index in order), strict=True)
    misfit_and_noise = torch.stack(sizes).mean(0)
    scales = [n / whole for n, whole in zip(cells, model.grid, strict=True)]
    rows, columns = (
        slice(math.ceil(start * scale - 0.01), math.floor((start + n) * scale + 0.01))
        for start, n, scale in zip(model.corner, measurement.shape, scales, strict=True)
    )
    beyond = [each / distances_um[0] - 1 if distances_um[0] else 0.0 for each in distances_um]
    problem = BroadProblem(
        wave,
        delay,
        torch.tensor([beyond], device=device),
        torch.stack(lacks)[None],
        (misfit_and_noise[1] * math.sqrt(math.prod(scales))).clamp(min=_LEAST_NOISE).view(1, 1, 1),
        (rows, columns),
    )
    # The points lack the finest fringes, so the frames are given as what the model misses.
    problem.intensities.add_(problem.intensities_of(wave))
    return problem, misfit_and_noise
