"""Training data for the broad network: simulated samples, as the fine solvers leave them."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from unlensed.reconstruction.core import fft, spectral
from unlensed.reconstruction.geometry import FrameGeometry
from unlensed.reconstruction.holography import solver
from unlensed.reconstruction.holography.background import evenly_lit
from unlensed.reconstruction.holography.broad_phase import broad_problem
from unlensed.reconstruction.holography.forward_model import ForwardModel, Layout
from unlensed.reconstruction.holography.measurement import Measurement, Plane
from unlensed.reconstruction.holography.stack_fit import start_field
from unlensed.reconstruction.networks.broad import BroadNet
from unlensed.reconstruction.networks.broad_problem import FRESNEL_CELLS, BroadProblem
from unlensed.reconstruction.networks.metadata import shipped
from unlensed.reconstruction.networks.weights import hologram_network
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.phase import unwrap
from unlensed.reconstruction.result import unwatched
from unlensed.reconstruction.training.batch import SampleOptics
from unlensed.reconstruction.training.cultures import culture
from unlensed.reconstruction.training.exposure import exposed
from unlensed.reconstruction.training.objects import (
    OVERSAMPLING,
    dust,
    log_uniform,
    section,
    specimen,
    texture,
)

_GRID_CELLS, _MARGIN_CELLS, _RIM_CELLS = 112, 16, 4
_SENSOR = (slice(_MARGIN_CELLS, -_MARGIN_CELLS + _GRID_CELLS),) * 2
_SENSOR_POINTS = (slice(2 * _MARGIN_CELLS, -2 * _MARGIN_CELLS),) * 2
_CELL_PX_SHARES = {1: 0.06, 1.5: 0.1, 2: 0.26, 3: 0.33, 4: 0.25}
_POOLS = {1: 1300, 2: 130, 3: 70, 6: 600}
"""How many samples there are of each count of heights. Each is solved once, and then kept."""
_ROUND_WEIGHTS = 0.15, 0.25, 0.6
_EXTRA_ROUND_SHARE = 0.3
_FAINT_PHASE = 0.04  # radians
_FAIR = 0.1  # errors far above a fair one are not allowed to rule
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class _Sample:
    problem: BroadProblem
    truth: Tensor
    """The field at the sample, on the sensor's points."""
    error: Tensor
    """Of the phase there before any round, with its whole turns."""
    spread: float
    """Of the true phase."""


class BroadSimulations:
    def __init__(self, seed: int) -> None:
        self.coverage: dict[str, tuple[float, float]] = {}
        self.provenance: dict[str, Any] = {"data": "simulations, solved by the shipped istaholo"}
        self._sample = cache(lambda heights, number: simulated(heights, (seed, heights, number)))

    def loss(self, network: nn.Module, count: int, rng: Generator, device: torch.device) -> Tensor:
        """Each round's error of phase over the sample's own phase."""
        assert isinstance(network, BroadNet)
        sizes = np.array(list(_POOLS.values()))
        heights = int(rng.choice(list(_POOLS), p=sizes / sizes.sum()))
        with torch.autocast("cpu", enabled=False):
            samples = [
                self._sample(heights, int(n)) for n in rng.integers(_POOLS[heights], size=count)
            ]
        problem, truth, error = _batch(samples, rng, device)
        spread = torch.tensor([each.spread for each in samples], device=device)
        weight = truth.abs().clamp(max=1).square()
        rim = 2 * _RIM_CELLS
        weight[:, rim:-rim, rim:-rim] *= 8
        weight /= weight.sum((1, 2), keepdim=True)

        loss, extra = spread.new_zeros(()), int(rng.random() < _EXTRA_ROUND_SHARE)
        rounds = network.rounds(problem)
        for share in (0,) * extra + _ROUND_WEIGHTS:
            with torch.set_grad_enabled(share > 0):
                found = next(rounds)
                field = problem.at_sample(problem.corrected(found.correction))[:, *_SENSOR_POINTS]
                change = found.change.detach()[:, *_SENSOR]
                error = error.detach() + change.repeat_interleave(2, 1).repeat_interleave(2, 2)
                # The linear guess only picks the turn.
                off = field * (truth * spectral.phasor(error)).conj()
                error = error + torch.atan2(off.imag, off.real + 1e-6) * (off.abs() > 0.1)
                left = error - (error * weight).sum((1, 2), keepdim=True)
                squares = (left.square() * weight).sum((1, 2))
                relative = (squares / (spread**2 + _FAINT_PHASE**2) + 1e-5).sqrt()
                loss = loss + share * (relative / _FAIR).log1p().mean()
        return loss


def _batch(
    samples: list[_Sample], rng: Generator, device: torch.device
) -> tuple[BroadProblem, Tensor, Tensor]:
    """Each flipped and turned at random, which the optics do not notice."""
    ways = rng.integers(8, size=len(samples)).tolist()

    def joined(parts: list[Tensor], *, turned: bool = True) -> Tensor:
        if turned:
            parts = [
                (part.mT if way >= 4 else part).rot90(way, (-2, -1))
                for part, way in zip(parts, ways, strict=True)
            ]
        return torch.cat(parts).to(device)

    problems = [each.problem for each in samples]
    problem = BroadProblem(
        joined([each.wave for each in problems]),
        joined([each.delay for each in problems], turned=False),
        joined([each.beyond for each in problems], turned=False),
        joined([each.intensities for each in problems]),
        joined([each.noise for each in problems], turned=False),
        _SENSOR,
    )
    return problem, joined([s.truth for s in samples]), joined([s.error for s in samples])


@torch.no_grad()
def simulated(heights: int, seed: tuple[int, ...]) -> _Sample:
    rng = np.random.default_rng(seed)
    cell_px = rng.choice(list(_CELL_PX_SHARES), p=list(_CELL_PX_SHARES.values()))
    side, margin = round(_GRID_CELLS * cell_px), round(_MARGIN_CELLS * cell_px)
    geometry = _geometry(heights, cell_px, rng)
    exponent = _exponent(side * OVERSAMPLING, cell_px * OVERSAMPLING, rng)
    amplitudes, field = exposed(exponent, geometry, rng)
    amplitudes = _unevenly_lit(amplitudes[:, margin:-margin, margin:-margin], cell_px, rng)
    optics, distances_um = geometry
    steps_um = np.diff(distances_um, prepend=distances_um[0])
    told_um = distances_um + steps_um * rng.normal(0, log_uniform(rng, 0.002, 0.05), heights)
    brightest = log_uniform(rng, 1.6, 2.8) * float(amplitudes.mean()) if rng.random() < 0.4 else 1e3
    planes = (
        Plane(
            clipped / clipped.square().mean().sqrt(),
            FrameGeometry(float(z_um), optics.wavelength_um),
            clipped == brightest,
        )
        for clipped, z_um in zip(amplitudes.clamp(max=brightest), told_um, strict=True)
    )
    measurement, _ = evenly_lit(Measurement(tuple(planes), optics))
    model, x = _solved(measurement, ((side, side), (margin, margin)), rng)
    problem, _ = broad_problem(model, x, (_GRID_CELLS, _GRID_CELLS))
    points = fft.backward(
        spectral.resized(fft.forward(field[None]), problem.wave.shape[1:], soft=True)
    )
    truth = points[:, *_SENSOR_POINTS].clone()
    off = problem.at_sample(problem.wave)[:, *_SENSOR_POINTS] * truth.conj()
    error = unwrap(off[0].angle().numpy())
    edge = OVERSAMPLING * margin
    spread = float(exponent[1, edge:-edge, edge:-edge].std())
    return _Sample(problem, truth, torch.from_numpy(error)[None], spread)


def _geometry(heights: int, cell_px: float, rng: Generator) -> SampleOptics:
    """With a pitch of 1 µm. Most stacks are short, as the default one is."""
    wavelength = rng.uniform(0.08, 0.6)
    fresnel = FRESNEL_CELLS * cell_px**2 * log_uniform(rng, 0.3 if cell_px == 1 else 0.85, 1.15)
    span = log_uniform(rng, *((0.015, 0.15) if rng.random() < 0.7 else (0.15, 2.5)))
    offsets = span * np.linspace(0, 1, heights) ** (1 if rng.random() < 0.8 else 3)
    return Optics(wavelength_um=wavelength, pitch_um=1), (
        fresnel * (1 + offsets) / wavelength
    ).tolist()


def _exponent(side: int, cell: float, rng: Generator) -> np.ndarray:
    """The absorbance and the phase, with `cell` points to a cell."""

    def living() -> np.ndarray:
        radii = ((2, 14), (1, 26), (7, 22))[rng.choice(3, p=(0.64, 0.12, 0.24))]
        return culture(side, cell * log_uniform(rng, *radii), rng, most=700)

    kind = rng.random()
    if kind < 0.3:
        made = (section if kind < 0.17 else specimen)(round(side / log_uniform(rng, 0.6, 2.2)), rng)
        return np.stack(
            [
                cv2.resize(
                    part,
                    (side, side),
                    interpolation=cv2.INTER_AREA if len(part) > side else cv2.INTER_LINEAR,
                )
                for part in made
            ]
        )
    exponent = living() + living() if kind < 0.38 else living() * np.float32(kind < 0.98)
    if rng.random() < 0.3:
        exponent[0] += dust(side, rng)
    return np.asarray(exponent)


def _unevenly_lit(amplitudes: Tensor, cell_px: float, rng: Generator) -> Tensor:
    """By a beam with broad patches, which may flicker from frame to frame."""
    side = amplitudes.shape[-1]
    y, x = (np.linspace(-1, 1, side) - rng.normal(0, 0.4) for _ in range(2))
    light = np.exp(-rng.uniform(0, 0.2) * (rng.random() < 0.4) * (y[:, None] ** 2 + x**2))

    def patches(depth: float) -> np.ndarray:
        return np.asarray(1 + depth * texture(side, cell_px * log_uniform(rng, 6, 40), rng))

    light *= patches(log_uniform(rng, 3e-4, 0.02) * (rng.random() < 0.4))
    flicker = log_uniform(rng, 5e-5, 5e-3) * (rng.random() < 0.4)
    return amplitudes * torch.from_numpy(
        np.array([light * patches(flicker) for _ in amplitudes], np.float32)
    )


def _solved(measurement: Measurement, place: Layout, rng: Generator) -> tuple[ForwardModel, Tensor]:
    """From either start that the methods use."""
    model, one_frame = ForwardModel(measurement, *place), len(measurement.planes) == 1
    network = hologram_network(shipped("istaholo"), _CPU)[0]
    by_network = rng.random() > (0.03 if one_frame else 0.12)
    x = start_field(measurement, place, network if by_network else None, unwatched)
    if not one_frame:
        count, weight = int(rng.integers(2, 10)), solver.default_weight(measurement)
        x = solver.refined(model, x, weight * rng.uniform(0.4, 1), count, count, unwatched).field
    return model, x
