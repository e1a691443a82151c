"""The iterative methods as registry entries."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography import solver
from unlensed.reconstruction.holography.alignment import corrected
from unlensed.reconstruction.holography.background import evenly_lit, with_clear_background
from unlensed.reconstruction.holography.broad_phase import broad_phase
from unlensed.reconstruction.holography.forward_model import enlarged
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.settings import CompressiveSettings, MultiHeightSettings
from unlensed.reconstruction.holography.stack_fit import fitted_stack
from unlensed.reconstruction.holography.verdict import judged
from unlensed.reconstruction.result import Monitor, Reconstruction, Step, pauses, within

_ITERATIONS, _CLASSIC_SWEEPS = 200, 30
_STARTED_WEIGHT_SHARE = 0.6  # a good start has little twin image left to remove


def multi_height(
    holograms: Holograms, settings: MultiHeightSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    before = within(monitor, 0, 0)
    measurement = corrected(Measurement.of(holograms, device, before), before, align=settings.align)
    measurement = replace(
        measurement, advice=measurement.advice + _spacing_advice(measurement, settings)
    )
    if settings.solver == "classic":
        sweeps = settings.iterations or _CLASSIC_SWEEPS
        return _as_it_is(
            solver.alternating_projection(measurement, sweeps, within(monitor, 0, 0.9)), 0, monitor
        )
    measurement, light = evenly_lit(measurement)
    weight = settings.weight
    if weight is None:
        weight = _STARTED_WEIGHT_SHARE * solver.default_weight(measurement)
    solution, breadth = fitted_stack(
        measurement, weight, settings.iterations or _ITERATIONS, monitor
    )
    planes, report = solution.planes, _report(solution, weight)
    del solution  # with the model, which is most of the memory
    result = judged(Reconstruction(with_clear_background(planes), report), measurement, breadth)
    result.planes.mul_(light)
    if (factor := settings.upsample) > 1:
        height, width = result.shape
        result = replace(result, planes=enlarged(result.planes, (factor * height, factor * width)))
        result = result.finer_than(measurement.optics.pitch_um, factor)
        result = replace(result, advice=(*result.advice, "The finer pixels are interpolated."))
    monitor(Step(1, report["residual"]))
    return result


def compressive(
    holograms: Holograms, settings: CompressiveSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    measurement = Measurement.of(holograms, device, monitor)
    weight = solver.default_weight(measurement) if settings.weight is None else settings.weight
    solve = solver.linear_ista if settings.model == "linear" else solver.accelerated
    solution = solve(
        measurement, weight, settings.iterations or _ITERATIONS, within(monitor, 0, 0.9)
    )
    return _as_it_is(solution, weight, monitor)


def _as_it_is(solution: solver.Solution, weight: float, monitor: Monitor) -> Reconstruction:
    """With no network's hand in it. The broad phase that it lacks is sought only to judge it."""
    pause = pauses(within(monitor, 0.9, 1), 100)
    breadth = broad_phase(solution.model, solution.field, pause, add=False)
    result = Reconstruction(with_clear_background(solution.planes), _report(solution, weight))
    monitor(Step(1, solution.residual))
    return judged(result, solution.model.measurement, breadth)


def _report(solution: solver.Solution, weight: float) -> dict[str, Any]:
    return {
        "weight": round(weight, 6),
        "iterations": solution.iterations,
        "converged": solution.converged,
        "residual": round(solution.residual, 6),
    }


def _spacing_advice(measurement: Measurement, settings: MultiHeightSettings) -> tuple[str, ...]:
    optics, span_um = measurement.optics, float(np.ptp(measurement.distances_um))
    measured_um, wanted_um = optics.phase_feature_um(span_um), settings.feature_size_um or 0
    if not span_um:
        return ("All frames are at one height, so their phase rests on what samples are like.",)
    if wanted_um <= measured_um:
        return ()
    needed_um = optics.span_for_um(wanted_um)
    return (
        f"Heights that span {span_um:.0f} µm measure the phase of features up to "
        f"{measured_um:.0f} µm wide by themselves; wider ones need a flat background too. "
        f"For features of {wanted_um:.0f} µm, let them span {needed_um:.0f} µm.",
    )
