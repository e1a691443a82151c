"""Each frame's height and sideways shift, from the frames' spectra alone.

At one frequency, the K spectra of a weak object are Jₖ = (a cos χₖ + b sin χₖ) exp(−2πi f·sₖ) and
noise, where χₖ is the phase of H at plane k and sₖ is its shift. So the poses can be found with no
field to solve for. A strong object adds terms that look like more noise.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.spectral import tapered_spectrum
from unlensed.reconstruction.holography import solver
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.propagation import frequencies, turns_per_um
from unlensed.reconstruction.holography.readout import lit_share
from unlensed.reconstruction.holography.spectra import Rings, log_power
from unlensed.reconstruction.result import Monitor, Step

_MOST_HEIGHT_ERROR, _MOST_TRIALS = 0.45, 12  # of the step from the plane before; each way
_LEAST_MATCH = 10.0  # in units of the match's spread on noise
_LEAST_SIGNAL, _MODEL_ERROR = 0.1, 0.02  # as shares of the power at a frequency
_LEAST_STRETCH = 0.3  # of a depth of field; a strong sample makes a stack seem so much shorter
# Radians over a depth of field, and from the sample. Simulated lone, smooth cells reach 0.08 and 7.
_FINE_FRINGES, _MANY_FRINGES = 0.15, 20
_CHESSBOARD_BAND = 0.42  # cycles a pixel, down plus across; its samples hold up to 0.5
_DOUBTFUL_SHRINKING = 0.08  # it would add some 3 % to the phase
# Enough to choose rightly for simulated cells, charts and tissue, and for a real stack.
_TRIAL_SIDE_PX, _TRIAL_PLANES, _TRIAL_ITERATIONS, _TRIAL_WEIGHT = 160, 4, 12, 0.3
_MOST_FREQUENCIES, _STEPS = 10_000, 6


def found_poses(part: Measurement, monitor: Monitor) -> np.ndarray | None:
    """Each plane's distance, and its shifts down and right of the first, in micrometres.

    None if the frames have no fringes in common.
    """
    # Between a mosaic's lit pixels the frames are interpolated, and that pattern does not move.
    if (lit := lit_share(part)) < 0.5:
        part = part.halved()
    optics, half = part.optics, part.shape[1] // 2 + 1
    spectra = [tapered_spectrum(plane.amplitude.square()) for plane in part.planes]
    rings = Rings(part.shape, optics, part.device, 1)
    _, signal = rings.envelope(rings.sums(log_power(spectra[0])))
    signal = functional.pad(signal, (0, 1)).float()[rings.index[:, :half]]
    fy, fx = frequencies(part.shape, optics, part.device)
    fy, fx = fy[:, None], fx[:half]
    if 0.5 <= lit < 1:
        signal *= (fy.abs() + fx.abs()) * optics.pitch_um < _CHESSBOARD_BAND
        signal.clamp_(min=1e-6)
    rates = torch.broadcast_tensors(turns_per_um(fy**2 + fx**2, optics), -fy, -fx)
    radians_per_um = torch.stack(rates).float().mul_(2 * math.pi)
    halves = torch.stack([spectrum[:, :half] for spectrum in spectra])

    leads = _leads(part, fy**2 + fx**2)

    rough = _correlated(part, halves, signal, radians_per_um[0], leads, monitor)
    if rough is None:
        return None
    used = (signal.flatten() > signal.max() * _LEAST_SIGNAL).nonzero()[:, 0]
    used = used[1 :: len(used) // _MOST_FREQUENCIES + 1]
    values, signal, radians_per_um, leads = (
        each.flatten(-2)[..., used] for each in (halves, signal, radians_per_um, leads)
    )
    poses, noise = torch.from_numpy(rough - rough[0]).to(signal), (1 + _MODEL_ERROR) / signal - 1
    for _ in range(_STEPS):
        monitor(Step(0))
        poses += _step(poses, values, noise, radians_per_um, leads)
    found = _restrained(rough[0] + poses.cpu().numpy(), rough, part)
    # A sample answers each wavelength in its own way, which would pass for a change of height.
    if len(leads) > 1 or not _tells_heights(signal, radians_per_um[0], part):
        found[:, 0] = part.distances_um
    return _unless_shrunk_by_lenses(found, part, monitor)


def _unless_shrunk_by_lenses(poses: np.ndarray, part: Measurement, monitor: Monitor) -> np.ndarray:
    """Cells that focus near the sensor make a stack seem far shorter. The full model can tell."""
    given_um = np.array(part.distances_um)
    if _stretch(poses[:, 0], given_um) > -_DOUBTFUL_SHRINKING:
        return poses
    part, unstretched = part.highest_contrast_part(_TRIAL_SIDE_PX), poses.copy()
    unstretched[:, 0] = given_um

    def misfit(trial: np.ndarray) -> float:
        planes = (
            plane.moved(distance_um=distance, shift_um=(down, right))
            for plane, (distance, down, right) in zip(part.planes, trial.tolist(), strict=True)
        )
        placed = replace(part, planes=tuple(planes)).spanning(_TRIAL_PLANES)
        weight = _TRIAL_WEIGHT * solver.default_weight(placed)
        return solver.accelerated(
            placed, weight, _TRIAL_ITERATIONS, lambda _: monitor(Step(0))
        ).residual

    return min(unstretched, poses, key=misfit)


def _stretch(found_um: np.ndarray, given_um: np.ndarray) -> float:
    """By what share the stack is longer than it was given."""
    offsets_um = given_um - given_um[0]
    return float(offsets_um @ (found_um - given_um) / (offsets_um @ offsets_um or 1))


def _leads(part: Measurement, squared_frequency: Tensor) -> Tensor:
    """How far each frame's own wavelength turns χ. One plane of zeros, if they all share one."""
    optics, geometries = part.optics, [plane.geometry for plane in part.planes]
    if all(each.wavelength_um == optics.wavelength_um for each in geometries):
        return torch.zeros_like(squared_frequency[None], dtype=torch.float32)
    usual = turns_per_um(squared_frequency, optics)
    lit = (optics.in_light(each.wavelength_um) for each in geometries)
    turns = [
        (turns_per_um(squared_frequency, each) - usual) * distance_um
        for each, distance_um in zip(lit, part.distances_um, strict=True)
    ]
    return (torch.stack(turns) - turns[0]).float().mul_(2 * math.pi)


def _tells_heights(signal: Tensor, radians_per_um: Tensor, part: Measurement) -> bool:
    """A smooth sample's few, wide fringes mistake its own focusing for a change of height."""
    typical = float(((signal * radians_per_um).square().sum() / signal.square().sum()).sqrt())
    fine = typical * part.optics.depth_of_field_um > _FINE_FRINGES
    return fine or typical * min(map(abs, part.distances_um)) > _MANY_FRINGES


def _restrained(poses: np.ndarray, rough: np.ndarray, part: Measurement) -> np.ndarray:
    """Where the data hardly constrains a pose, the correlation's peak and the stage know better."""
    optics, given_um = part.optics, np.array(part.distances_um)
    span_um = max(_MOST_HEIGHT_ERROR * np.abs(np.diff(given_um)).max(), optics.depth_of_field_um)
    reach_um = np.array([span_um, 2 * optics.pitch_um, 2 * optics.pitch_um])
    poses = poses.clip(rough - reach_um, rough + reach_um)
    stretch_um = (given_um - given_um[0]) * _stretch(poses[:, 0], given_um)
    if np.abs(stretch_um).max() < _LEAST_STRETCH * optics.depth_of_field_um:
        poses[:, 0] -= stretch_um
    return poses


def _correlated(
    part: Measurement,
    spectra: Tensor,
    weight: Tensor,
    radians_per_um: Tensor,
    leads: Tensor,
    monitor: Monitor,
) -> np.ndarray | None:
    """To the nearest pixel, however far off they are.

    The mean cross-spectrum of two frames is cos(χₖ − χ₀) times the phase ramp of their shift.
    """
    optics, shape, given_um = part.optics, part.shape, part.distances_um
    poses = np.zeros((len(spectra), 3))
    poses[0, 0] = given_um[0]
    for index in range(1, len(spectra)):
        monitor(Step(0))
        step_um = given_um[index] - given_um[index - 1]
        span_um = _MOST_HEIGHT_ERROR * abs(step_um)
        count = min(round(2 * span_um / optics.depth_of_field_um), _MOST_TRIALS)
        trials_um = (
            poses[index - 1, 0] + step_um + np.arange(-count, count + 1) * span_um / (count or 1)
        )
        offsets_um = torch.from_numpy(trials_um - given_um[0]).to(weight)[:, None, None]
        templates = (
            (offsets_um * radians_per_um).add_(leads[index % len(leads)]).cos_().mul_(weight)
        )
        spreads = templates.square().mean((1, 2)).div_(math.prod(shape)).sqrt_()
        cross = (spectra[index] * spectra[0].conj()).sgn_()
        matches = fft.real_corner(cross * templates, shape, shape).flatten(1)
        strength, best = (matches.amax(1) / spreads).max(0)
        if strength < _LEAST_MATCH:
            return None
        peak = divmod(int(matches[best].argmax()), shape[1])
        lags = ((at + n // 2) % n - n // 2 for at, n in zip(peak, shape, strict=True))
        poses[index] = trials_um[int(best)], *(lag * optics.pitch_um for lag in lags)
    return poses


def _step(
    poses: Tensor, spectra: Tensor, noise: Tensor, radians_per_um: Tensor, leads: Tensor
) -> Tensor:
    """A Gauss-Newton step on Σ K log(JᴴS⁻¹J) + log det S, with S = C Cᵀ + noise.

    C holds cos χ and sin χ. This is the likelihood of J at each frequency with its own scale left
    open, so no strong frequency can outvote the rest. The first plane stays where it is.
    """
    chi, turn = poses[:, :1] * radians_per_um[0] + leads, poses[:, 1:] @ radians_per_um[1:]
    cosine, sine, count = chi.cos(), chi.sin(), len(poses)
    # Gram-Schmidt, so that U Uᵀ = C (CᵀC + noise)⁻¹ Cᵀ. V is U's derivative by χ.
    first = (cosine.square().sum(0) + noise).rsqrt()
    overlap = (cosine * sine).sum(0) * first**2
    second = (sine.square().sum(0) + noise - (overlap / first) ** 2).rsqrt()
    u = torch.stack([cosine * first, (sine - overlap * cosine) * second])
    v = torch.stack([-sine * first, (cosine + overlap * sine) * second])

    cosine, sine, real, imaginary = turn.cos(), turn.sin(), spectra.real, spectra.imag
    parts = torch.stack([real * cosine + imaginary * sine, imaginary * cosine - real * sine])
    amounts = (parts[:, None] * u).sum(2, keepdim=True)
    model, by_chi = ((amounts * each).sum(1) for each in (u, v))
    scale = (count / (((parts - model) * parts).sum((0, 1)) + 1e-30)).sqrt()
    misfit, by_turn = (parts - model) * scale, torch.stack([-model[1], model[0]]) * scale

    def along(slopes: Tensor, misfit: Tensor, rates: Tensor) -> Tensor:
        """Only what a and b cannot absorb of a slope counts."""
        slopes = slopes * rates
        absorbed = (slopes[:, None] * u).flatten(0, 1)
        normal = slopes.square().sum((0, 2)).diag() - (absorbed @ absorbed.mT).sum(0)
        pull = (slopes * misfit).sum((0, 2))
        change: Tensor = torch.linalg.solve_ex(normal[1:, 1:], pull[1:]).result
        return functional.pad(change, (1, 0))

    # The determinant pulls as two more samples would, of no data and with a model of U.
    height = along(torch.cat([by_chi * scale, v]), torch.cat([misfit, -u]), radians_per_um[0])
    shifts = (along(by_turn, misfit, rates) for rates in radians_per_um[1:])
    return torch.stack([height, *shifts], 1).nan_to_num_(0, 0, 0)
