"""Sideways drift and errors of height, from the frames themselves."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from unlensed.reconstruction import fft
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.propagation import frequencies, turns_per_um
from unlensed.reconstruction.holography.ring_focus import is_reversed
from unlensed.reconstruction.holography.solver import default_weight, layout
from unlensed.reconstruction.holography.spectra import Rings, log_power, tapered_spectrum
from unlensed.reconstruction.result import Monitor, Step
from unlensed.reconstruction.total_variation import TotalVariation

_CORRELATED_SIDE_PX = 512
_MOST_HEIGHT_ERROR = 0.45  # of the step from the plane before
_LEAST_MATCH = 10.0  # in units of the match's spread on noise
_FIT_ITERATIONS, _FIT_MOMENTUM = 24, 0.9
_LEAST_GAIN = 0.01
_ORDER_SIDE_PX = 1024
_SUSPECT_SHARE = 0.25  # of the stack's span


def corrected(
    given: Measurement, monitor: Monitor, *, align: bool = True
) -> tuple[Measurement, dict[str, Any], list[str]]:
    """In order and aligned, with what was changed and any advice."""
    measurement, advice = given, []
    if align:
        if is_reversed(given.liveliest(_ORDER_SIDE_PX), monitor):
            given = given.reversed()
            advice.append(
                "The frames fit their distances only in reverse order, so they were reversed."
            )
        if not (better := aligned(given, monitor)):
            advice.append(
                "The frames have no fringes in common. Check their order and spacing, and that the "
                "sample was at rest."
            )
        measurement = better or given
    errors_um = np.subtract(measurement.distances_um, given.distances_um)
    if np.abs(errors_um).max() > _SUSPECT_SHARE * np.ptp(given.distances_um) > 0:
        advice.append("The heights are far from those given. Check the spacing.")
    corrections = {
        "distances_um": np.round(measurement.distances_um, 3).tolist(),
        "height_errors_um": errors_um.round(3).tolist(),
        "drift_down_right_px": [
            [round(shift / given.optics.pitch_um, 3) for shift in plane.shift_um]
            for plane in measurement.planes
        ],
    }
    return measurement, corrections, advice


def aligned(measurement: Measurement, monitor: Monitor) -> Measurement | None:
    """With each plane's distance and shift corrected, the first being the reference.

    Corrections that do not make the frames agree better are dropped. None if the frames have no
    fringes in common.
    """
    if len(measurement.planes) == 1:
        return measurement
    rough = _correlate(measurement.liveliest(_CORRELATED_SIDE_PX), monitor)
    if rough is None:
        return None
    part = measurement.workable_part()
    poses, misfit = _fit(part, rough, monitor, free=True)
    _, given_misfit = _fit(part, _poses(part), monitor, free=False)
    return _posed(measurement, poses) if misfit < (1 - _LEAST_GAIN) * given_misfit else measurement


def _poses(measurement: Measurement) -> np.ndarray:
    """Each plane's distance and its shifts down and right."""
    return np.array([(plane.distance_um, *plane.shift_um) for plane in measurement.planes], float)


def _posed(measurement: Measurement, poses: np.ndarray) -> Measurement:
    planes = (
        replace(plane, distance_um=distance, shift_um=(down, right))
        for plane, (distance, down, right) in zip(measurement.planes, poses.tolist(), strict=True)
    )
    return replace(measurement, planes=tuple(planes))


def _correlate(part: Measurement, monitor: Monitor) -> np.ndarray | None:
    """Poses to the nearest pixel, however far off they are.

    For a weak object, the cross-spectrum of two holograms is the cosine of the phase of H(Δz) times
    the phase ramp of their shift. So both can be read off without solving for the field.
    """
    optics, shape, given = part.optics, part.shape, _poses(part)
    fy, fx = frequencies(shape, optics, part.device)
    radians_per_um = (2 * math.pi * turns_per_um(fy[:, None] ** 2 + fx**2, optics)).float()
    first = tapered_spectrum(part.planes[0].amplitude.square())
    rings = Rings(shape, optics, part.device, 1)
    _, signal = rings.envelope(rings.sums(log_power(first)))
    weight = torch.nn.functional.pad(signal, (0, 1)).float()[rings.index]
    poses = given.copy()
    for index, plane in enumerate(part.planes[1:], 1):
        monitor(Step(0))
        cross = (tapered_spectrum(plane.amplitude.square()) * first.conj()).sgn() * weight
        step_um = given[index, 0] - given[index - 1, 0]
        span_um = _MOST_HEIGHT_ERROR * abs(step_um)
        count = min(2 * math.ceil(2 * span_um / optics.depth_of_field_um) + 1, 25)
        trials = []
        for distance_um in poses[index - 1, 0] + step_um + np.linspace(-span_um, span_um, count):
            template = (radians_per_um * (distance_um - given[0, 0])).cos()
            match = fft.ifft_(cross * template).real / (weight * template).square().mean().sqrt()
            trials.append((float(match.max()), distance_um, int(match.argmax())))
        strength, distance_um, peak = max(trials)
        if strength < _LEAST_MATCH:
            return None
        lags = (
            (at + n // 2) % n - n // 2 for at, n in zip(divmod(peak, shape[1]), shape, strict=True)
        )
        poses[index] = distance_um, *(lag * optics.pitch_um for lag in lags)
    return poses


def _fit(
    part: Measurement, poses: np.ndarray, monitor: Monitor, *, free: bool
) -> tuple[np.ndarray, float]:
    """Solve for the field and, if `free`, for the poses with it. Returns them and the misfit."""
    grid, corner = layout(_posed(part, poses))
    fy, fx = frequencies(grid, part.optics, part.device)
    rates = torch.broadcast_tensors(
        turns_per_um(fy[:, None] ** 2 + fx**2, part.optics), -fy[:, None], -fx
    )
    derivatives = (2j * math.pi * torch.stack(rates)).to(torch.complex64)
    pause = partial(monitor, Step(0))
    model = ForwardModel(_posed(part, poses), grid, corner, pause)
    x, reference = model.back_propagated(), poses[0].copy()
    regulariser, ahead, poses_ahead = (
        TotalVariation(x, default_weight(part)),
        x.clone(),
        poses.copy(),
    )
    for count in range(_FIT_ITERATIONS):
        misfit = model.descend_(ahead)
        regulariser.apply_(ahead)
        momentum = min(count / (count + 3), _FIT_MOMENTUM)
        if free and count > 1 and count % 2:  # a step of the poses costs three of the field
            poses_ahead += _newton_steps(model, ahead, derivatives)
            poses, poses_ahead = poses_ahead, poses_ahead + momentum * (poses_ahead - poses)
            model = ForwardModel(_posed(part, poses_ahead), grid, corner, pause)
        x, ahead = ahead, x.lerp_(ahead, 1 + momentum)
    return poses - poses[0] + reference, float(misfit)


def _newton_steps(model: ForwardModel, x: torch.Tensor, derivatives: torch.Tensor) -> np.ndarray:
    """The change of each pose that best explains its plane's misfit, by least squares."""
    spectrum, steps = fft.fft_(torch.complex(*x)), []
    for plane, transfer in zip(model.planes, model.transfers, strict=True):
        height, width = plane.amplitude.shape
        wave = spectrum * transfer
        changes = fft.ifft_(wave * derivatives)[:, :height, :width]
        wave = fft.ifft_(wave)[:height, :width]
        modelled = wave.abs().clamp_(min=1e-6)
        slopes = ((changes * wave.conj()).real / modelled).flatten(1)
        normal, pull = slopes @ slopes.T, slopes @ (plane.amplitude - modelled).flatten()
        steps.append(np.linalg.lstsq(normal.double().cpu().numpy(), pull.cpu().numpy(), 1e-9)[0])
    return np.array(steps)
