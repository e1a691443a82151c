"""Twin-free fields by iteration: regularised and accelerated, or in the published forms."""

import math
from dataclasses import dataclass

import torch
from torch.nn import functional

from unlensed.reconstruction.core.compute import iterations_between_looks, row_blocks, zeros
from unlensed.reconstruction.core.total_variation import TotalVariation
from unlensed.reconstruction.holography.forward_model import (
    MOST_BINNING,
    ForwardModel,
    Layout,
    binned_layout,
    enlarged,
    layout,
)
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.result import Monitor, Reconstruction, Step

_WEIGHT_PER_ROOT_CONTRAST = 0.025
_MOMENTUM = 0.93
_SETTLED = 0.3  # root-mean-square change of the field in an iteration, over the default weight
_REFINED_SETTLED = 0.6  # the same, when the slow, broad features are found by other means
_COSTLY_PIXELS = 3_900_000
_LEAST_ITERATIONS = 4
_SMALLEST_SIDE_PX = 48
_COARSE_PLANES = 2  # the nearest and the furthest hold nearly all that is known of broad features
_COARSE_ITERATIONS = 60
_COARSE_SCALE = 0.8  # of the weight, for each halving


def default_weight(measurement: Measurement) -> float:
    """The twin image grows with the fringes' contrast, and so must the weight that removes it."""
    return _WEIGHT_PER_ROOT_CONTRAST * math.sqrt(max(measurement.contrast(), 1e-4))


@dataclass(frozen=True)
class Solution:
    model: ForwardModel
    field: torch.Tensor
    """On the model's whole grid."""
    residual: float
    iterations: int
    converged: bool

    @property
    def planes(self) -> torch.Tensor:
        return self.model.crop(self.field)


def accelerated(
    measurement: Measurement,
    weight: float,
    iterations: int,
    monitor: Monitor,
    place: Layout | None = None,
) -> Solution:
    """Minimise f(x) + τ TV(x) by FISTA with unit step, from coarse pixels to fine.

    Broad phase features barely change a hologram, so they take the most iterations. They are found
    on binned pixels, where an iteration is cheap.
    """
    place = place or layout(measurement)
    levels = _pyramid(measurement, place, monitor)
    x = None
    for depth, level in reversed(list(enumerate(levels))):
        span = 0 if x is None else 0.5 ** (depth + 1), 0.5**depth
        watch = _Watch(monitor, span, measurement.shape)
        model = ForwardModel(level, *binned_layout(place, 2**depth), watch.pause)
        x = model.back_propagated() if x is None else enlarged(x, model.grid)
        counts = _LEAST_ITERATIONS << depth, _COARSE_ITERATIONS if depth else iterations
        threshold = _settled(measurement, level.shape)
        solution = _fista(model, x, weight * _COARSE_SCALE**depth, *counts, threshold, watch)
        if depth:
            x = solution.field
            del model, solution  # before the next level's is made
    return solution


def refined(
    model: ForwardModel,
    x: torch.Tensor,
    weight: float,
    least: int,
    most: int,
    monitor: Monitor,
    *,
    halves: bool = False,
) -> Solution:
    """The same minimisation on whole pixels, from this field, which it overwrites."""
    shape = model.measurement.shape
    watch = _Watch(monitor, (0, 1), shape)
    model.pause = watch.pause
    settled = _REFINED_SETTLED * default_weight(model.measurement)
    return _fista(model, x, weight, least, most, settled, watch, halves=halves)


def _settled(measurement: Measurement, shape: tuple[int, int]) -> float:
    """Iterations on few pixels cost next to nothing, so those may settle further."""
    settled = _SETTLED * default_weight(measurement)
    if len(measurement.planes) == 1:  # only the regulariser moves the twin, and it does so slowly
        settled /= 2
    return settled * min(max(math.sqrt(math.prod(shape) / _COSTLY_PIXELS), 0.6), 1)


def alternating_projection(measurement: Measurement, sweeps: int, monitor: Monitor) -> Solution:
    """The classic multi-height method, with no regularisation."""
    return _plain(measurement, None, sweeps, monitor)


def linear_ista(
    measurement: Measurement, weight: float, iterations: int, monitor: Monitor
) -> Solution:
    """The published compressive method: ISTA on ½‖I − Gρ‖² + τ TV(ρ), with Gρ = 2 Re(Hρ)."""
    return _plain(measurement, weight, iterations, monitor)


class _Watch:
    """Reports one level's share of the work."""

    def __init__(self, monitor: Monitor, span: tuple[float, float], shape: tuple[int, int]) -> None:
        self._monitor, self._span, self._shape = monitor, span, shape
        self._fraction = span[0]

    def pause(self) -> None:
        self._monitor(Step(self._fraction))

    def iterated(self, seen: torch.Tensor, share: float, residual: float) -> None:
        def so_far() -> Reconstruction:
            if seen.shape[1:] == self._shape:
                return Reconstruction(seen)
            return Reconstruction(
                functional.interpolate(seen[None], self._shape, mode="bilinear")[0]
            )

        start, end = self._span
        self._fraction = max(self._fraction, start + (end - start) * min(share, 1))
        self._monitor(Step(self._fraction, residual, so_far))


def _fista(
    model: ForwardModel,
    x: torch.Tensor,
    weight: float,
    least: int,
    most: int,
    settled: float,
    watch: _Watch,
    *,
    halves: bool = False,
) -> Solution:
    """With `halves`, the steps that cannot be the last take every other frame, in turn."""
    regulariser = TotalVariation(x, weight)
    ahead = zeros(x.shape, x.device).copy_(x)
    stride = iterations_between_looks(x.device)
    for count in range(1, most + 1):
        some = halves and count < min(least, most, _LEAST_ITERATIONS)
        residual = model.descend_(ahead, range(count % 2, len(model.planes), 2) if some else None)
        watch.pause()
        regulariser.apply_(ahead)
        watch.pause()
        looks = count % stride == 0 or count == most
        change = _change(model.crop(ahead), model.crop(x)) if looks else math.inf
        # Full momentum from the third step: what is left by then is slow, and needs it most.
        x, ahead = ahead, x.lerp_(ahead, 1 + _MOMENTUM * (count > 2))
        if looks:
            share = max(count / most, min(count / least, settled / change) ** 2)
            watch.iterated(model.crop(x), share, float(residual))
        if converged := count >= least and change < settled:
            break
    return Solution(model, x, float(residual), count, converged)


def _plain(measurement: Measurement, weight: float | None, most: int, monitor: Monitor) -> Solution:
    """Linear ISTA with this weight or, with none, alternating projection."""
    watch = _Watch(monitor, (0, 1), measurement.shape)
    model = ForwardModel(measurement, *layout(measurement), watch.pause)
    x = model.back_propagated()
    regulariser = None if weight is None else TotalVariation(x, weight)
    # Without momentum, slow features creep, so the threshold is far lower.
    settled = _SETTLED * default_weight(measurement) * (1 - _MOMENTUM) / 4
    before = torch.empty_like(x)
    for count in range(1, most + 1):
        before.copy_(x)
        if regulariser:
            misfit = model.descend_(x, linear=True)
            regulariser.apply_(x)
        else:
            misfit = model.project_(x)
        if count % iterations_between_looks(x.device) and count < most:
            continue
        watch.iterated(model.crop(x), count / most, residual := float(misfit))
        if converged := _change(model.crop(x), model.crop(before)) < settled:
            break
    return Solution(model, x, residual, count, converged)


def _change(x: torch.Tensor, before: torch.Tensor) -> float:
    squares = sum((x[:, rows] - before[:, rows]).square_().sum() for rows in row_blocks(x))
    return math.sqrt(float(squares) / x[0].numel()) + 1e-12


def _pyramid(measurement: Measurement, place: Layout, monitor: Monitor) -> list[Measurement]:
    """Finest first. It ends where a pixel would hide the first fringe."""
    nearest_um = min(abs(plane.distance_um) for plane in measurement.planes)
    fresnel_um = math.sqrt(measurement.optics.medium_wavelength_um * nearest_um)
    levels = [measurement]
    while (
        not any(n % 2 ** len(levels) for n in (*place[0], *place[1], MOST_BINNING))
        and min(levels[-1].shape) >= 2 * _SMALLEST_SIDE_PX
        and 3 * levels[-1].optics.pitch_um <= fresnel_um
    ):
        monitor(Step(0))
        levels.append(levels[-1].spanning(_COARSE_PLANES).halved())
    return levels
