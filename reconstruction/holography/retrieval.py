"""The iterative methods as registry entries."""

from dataclasses import replace

import numpy as np
import torch

from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography import solver
from unlensed.reconstruction.holography.alignment import corrected
from unlensed.reconstruction.holography.background import with_clear_background
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.settings import CompressiveSettings, MultiHeightSettings
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Reconstruction

_ITERATIONS, _CLASSIC_SWEEPS = 200, 30
_LEAST_PHASE = 0.05


def multi_height(
    holograms: Holograms, settings: MultiHeightSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    measurement = corrected(
        Measurement.of(holograms, device, monitor), monitor, align=settings.align
    )
    corrections, advice = {}, list(measurement.advice)
    weight = solver.default_weight(measurement) if settings.weight is None else settings.weight
    if settings.solver == "classic":
        weight, sweeps = 0, settings.iterations or _CLASSIC_SWEEPS
        solution = solver.alternating_projection(measurement, sweeps, monitor)
    else:
        solution = solver.accelerated(
            measurement, weight, settings.iterations or _ITERATIONS, monitor
        )
    result = _result(solution, measurement, weight)
    span_um = float(np.ptp(measurement.distances_um))
    wanted_um = settings.feature_size_um or _feature_size_um(result, measurement.optics)
    advice += _spacing_advice(measurement.optics, span_um, wanted_um)
    corrections["phase_measured_up_to_um"] = round(measurement.optics.phase_feature_um(span_um), 1)
    return replace(result, report=result.report | corrections, advice=tuple(advice))


def compressive(
    holograms: Holograms, settings: CompressiveSettings, device: torch.device, monitor: Monitor
) -> Reconstruction:
    measurement = Measurement.of(holograms, device, monitor)
    weight = solver.default_weight(measurement) if settings.weight is None else settings.weight
    solve = solver.linear_ista if settings.model == "linear" else solver.accelerated
    return _result(
        solve(measurement, weight, settings.iterations or _ITERATIONS, monitor), measurement, weight
    )


def _result(solution: solver.Solution, measurement: Measurement, weight: float) -> Reconstruction:
    report = {
        "weight": round(weight, 6),
        "iterations": solution.iterations,
        "converged": solution.converged,
        "residual": round(solution.residual, 6),
    }
    return Reconstruction(with_clear_background(solution.planes), report | measurement.report)


def _feature_size_um(result: Reconstruction, optics: Optics) -> float:
    """Half the typical period in the result's phase, or 0 if it has next to none."""
    # The imaginary part, as the phase itself is noise wherever the sample is opaque.
    rows = result.planes[1, :: max(result.planes.shape[1] // 256, 1)]
    spread, slope = float(rows.std(1).mean()), float(rows.diff().std(1).mean())
    return np.pi * optics.pitch_um * spread / slope if spread > _LEAST_PHASE else 0.0


def _spacing_advice(optics: Optics, span_um: float, wanted_um: float) -> list[str]:
    measured_um = optics.phase_feature_um(span_um)
    if not span_um:
        return ["All frames are at one height, so their phase rests on regularisation alone."]
    if wanted_um <= measured_um:
        return []
    return [
        f"Heights that span {span_um:.0f} µm measure the phase of features up to "
        f"{measured_um:.0f} µm wide; beyond that it rests on regularisation. For features of "
        f"{wanted_um:.0f} µm, let them span {span_um * (wanted_um / measured_um) ** 2:.0f} µm."
    ]
