"""The iterative methods as registry entries."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from unlensed.reconstruction.core.compute import usable_device
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography import solver
from unlensed.reconstruction.holography.alignment import corrected
from unlensed.reconstruction.holography.background import evenly_lit, with_clear_background
from unlensed.reconstruction.holography.broad_phase import broad_phase
from unlensed.reconstruction.holography.cone import on_sample
from unlensed.reconstruction.holography.detail import DetailPlan, hides_detail
from unlensed.reconstruction.holography.detail_tiles import check_result_size, with_detail
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.resolution import resolution_advice
from unlensed.reconstruction.holography.settings import CompressiveSettings, MultiHeightSettings
from unlensed.reconstruction.holography.stack_fit import fitted_stack
from unlensed.reconstruction.holography.tilt_search import tilted
from unlensed.reconstruction.holography.verdict import judged
from unlensed.reconstruction.networks.metadata import shipped
from unlensed.reconstruction.networks.weights import ready_network
from unlensed.reconstruction.result import Monitor, Reconstruction, Step, pauses, within

_ITERATIONS, _CLASSIC_SWEEPS = 200, 30
_DIVERGED, _FAINT_MISFIT = 2, 0.005
_PLAIN_SHARE = 0.4  # of the time, if the detail is then sought on the same pixels
_STARTED_WEIGHT_SHARE = 0.6  # a good start has little twin image left to remove


def multi_height(
    holograms: Holograms, settings: MultiHeightSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    check_result_size(holograms.shape, factor := settings.upsample)
    before = within(monitor, 0, 0)
    measurement = corrected(Measurement.of(holograms, device, before), before, align=settings.align)
    measurement = tilted(measurement, holograms)
    measurement = replace(
        measurement, advice=measurement.advice + _spacing_advice(measurement, settings)
    )
    if settings.solver == "classic":
        sweeps = settings.iterations or _CLASSIC_SWEEPS
        return _as_it_is(
            solver.alternating_projection(measurement, sweeps, within(monitor, 0, 0.9)), 0, monitor
        )
    measurement, light = evenly_lit(measurement)
    usual = _STARTED_WEIGHT_SHARE * solver.default_weight(measurement)
    weight = usual if settings.weight is None else settings.weight
    goes_on = factor > 1 or hides_detail(measurement)
    plain_share = _PLAIN_SHARE / factor**2 if goes_on else 1
    solution, breadth = fitted_stack(
        measurement, weight, settings.iterations or _ITERATIONS, within(monitor, 0, plain_share)
    )
    x, corner = solution.field, solution.model.corner
    planes, report = solution.planes, _report(solution, weight)
    del solution  # with the model, which is most of the memory
    result = judged(Reconstruction(with_clear_background(planes), report), measurement, breadth)
    if goes_on:
        plan = DetailPlan.of(
            measurement,
            factor,
            breadth.misfit,
            breadth.noise,
            weight_share=weight / usual,
            iterations=settings.iterations,
            align=settings.align,
        )
        detail = with_detail(measurement, x, corner, plan, within(monitor, plain_share, 1))
        result = _with_planes_of(detail, result, measurement.optics.pitch_um, factor)
    if factor > 1:
        light = functional.interpolate(light[None, None], result.shape, mode="bilinear")[0, 0]
    result.planes.mul_(light)
    monitor(Step(1, report["residual"]))
    return on_sample(result, measurement)


def load_networks(device: str) -> None:
    """Those of `multi_height`, which would otherwise load them when it is first run."""
    for name in ("istaholo", "broad"):
        ready_network(shipped(name), usable_device(device)[0])


def _with_planes_of(
    detail: Reconstruction, plain: Reconstruction, pitch_um: float, factor: int
) -> Reconstruction:
    """The plain fit's verdict stands: finer pixels have the freedom to explain a fault away."""
    planes, report = with_clear_background(detail.planes), plain.report | detail.report
    moved_um = np.subtract(report["distances_um"], plain.report["distances_um"])
    report["height_errors_um"] = (report["height_errors_um"] + moved_um).round(3).tolist()
    result = replace(plain, planes=planes, report=report)
    if not report["detail_residual"] < _DIVERGED * report["residual"] + _FAINT_MISFIT:
        doubt = "The search for fine detail did not settle. Raise the weight."
        result = replace(result, advice=(doubt, *result.advice), reliable=False)
    if factor == 1:
        return result
    advice = resolution_advice(report["resolution_um"], pitch_um, factor)
    return replace(result.finer_than(pitch_um, factor), advice=(*result.advice, advice))


def compressive(
    holograms: Holograms, settings: CompressiveSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    measurement = tilted(Measurement.of(holograms, device, monitor), holograms)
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
    measurement = solution.model.measurement
    return on_sample(judged(result, measurement, breadth), measurement)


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
    if not span_um and len({each.geometry.wavelength_um for each in measurement.planes}) > 1:
        return ("The wavelengths remove the twin if the sample absorbs them all alike.",)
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
