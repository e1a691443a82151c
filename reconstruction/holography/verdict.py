"""Whether a result can be measured on and, if not, why and what to do.

The limits were set on simulated samples of ten kinds on six benches, with and without each fault,
and with four real stacks in view.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.holography.broad_phase import Breadth
from unlensed.reconstruction.holography.focus import other_focus_um
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.result import Reconstruction

_MOST_MISFIT, _RAISED_MISFIT = 0.35, 0.06  # of the fringes' contrast, beyond the noise
_MOST_DISPUTED, _LEAST_DISPUTED_RAD = 0.15, 0.095
_MOST_UNEXPLAINED, _LEAST_UNEXPLAINED_RAD = 0.25, 0.008
_WIDE_FRINGES, _MOST_UNEXPLAINED_IF_WIDE = 1.2, 0.025
_WIDEST_FRINGES, _FAINT_RAD, _SPREAD_OUT = 1.5, 0.05, 1.5  # a dome some nine fringes across
_MOST_LACKING, _LEAST_LACKING_RAD = 0.06, 0.012
_MOST_LOST, _OPAQUE = 0.065, 0.25
_FAINT_CONTRAST = 0.01
_STEEP_SIDE_PX = 768


def judged(
    result: Reconstruction,
    measurement: Measurement,
    breadth: Breadth,
    other_focus: Callable[[Measurement], float | None] | None = None,
) -> Reconstruction:
    """With its verdict, the reasons first in its advice, and the measurement's own report.

    `other_focus` stands in for `other_focus_um`, as for live frames.
    """
    contrast = math.sqrt(max(measurement.contrast() ** 2 - breadth.noise**2, 0))
    misfit = math.sqrt(max(breadth.misfit**2 - breadth.noise**2, 0)) / (contrast + _FAINT_CONTRAST)
    lost = _lost_share(result.planes[:, *measurement.liveliest_part(_STEEP_SIDE_PX)])
    focus_um = (other_focus or other_focus_um)(measurement)
    checks = {
        "misfit": misfit,
        "phase_rad": breadth.phase_rad,
        "width_fringes": breadth.width_fringes,
        "disputed_rad": breadth.disputed_rad,
        "unexplained_rad": breadth.unexplained_rad,
        "lacking_rad": breadth.lacking_rad,
        "lost_at_steep_edges": lost,
    }
    stack, spread = len(set(measurement.distances_um)) > 1, breadth.phase_rad
    colours = len({plane.geometry.wavelength_um for plane in measurement.planes})
    disputed = breadth.disputed_rad > max(_MOST_DISPUTED * spread, _LEAST_DISPUTED_RAD)
    doubts = list(measurement.doubts)
    if focus_um:
        doubts.append(
            f"The fringes put the sample near {focus_um:.0f} µm, not at the "
            f"{measurement.heights_um[0]:.0f} µm given. Check the distance, the wavelength and "
            "the pitch, or use autofocus."
        )
    if colours > 1 and misfit > _MOST_MISFIT / 2:
        doubts.append(
            "No one sample explains all the wavelengths. It must absorb them alike, and its phase "
            "must not be steep. Record several heights instead."
        )
    elif stack and (misfit > _MOST_MISFIT or (disputed and misfit > _RAISED_MISFIT)):
        doubts.append(
            "No one sample explains all the frames. Check that it was at rest, and the heights' "
            "spacing and order. For a moving sample, use istaholo on one frame."
        )
    elif misfit > _MOST_MISFIT:
        doubts.append(
            f"The result leaves {misfit:.0%} of the fringes unexplained. Check the distance and "
            "the optics, or record a stack."
        )
    elif breadth.lacking_rad > max(_MOST_LACKING * spread, _LEAST_LACKING_RAD):
        doubts.append(
            "This method has flattened the phase of wide features. Use istaholo, or the default "
            "solver of multi-height."
        )
    elif disputed and any(plane.saturated is not None for plane in measurement.planes):
        doubts.append(
            "The sample's bright foci are saturated, and the frames dispute the phase there. "
            "Lower the exposure."
        )
    elif disputed or _is_too_broad(breadth, measurement.distances_um):
        doubts.append(
            "The phase seems too broad for these heights to measure. Record heights that are "
            "further apart, by giving Record the feature size, or take a background frame."
        )
    if lost > _MOST_LOST:
        doubts.append(
            "The phase is too steep for the pixels, so whole turns may be missing at the rims of "
            "objects. Put the sample in a medium nearer to its own index, or use finer pixels."
        )
    if focus_um:  # so that other colours can outvote this one doubt
        checks |= {"other_focus_um": focus_um, "other_doubts": len(doubts) - 1}
    return replace(
        result,
        report=result.report | measurement.report | {k: round(v, 4) for k, v in checks.items()},
        advice=(*doubts, *result.advice, *measurement.advice),
        reliable=not doubts,
    )


def _is_too_broad(breadth: Breadth, distances_um: list[float]) -> bool:
    """A small trace of a lens matters if the phase that was found is itself very wide."""
    spread_out = max(distances_um) > _SPREAD_OUT * min(distances_um)
    if (
        breadth.width_fringes > _WIDEST_FRINGES
        and breadth.phase_rad > _FAINT_RAD
        and not spread_out
    ):
        return True
    most = _MOST_UNEXPLAINED if breadth.width_fringes < _WIDE_FRINGES else _MOST_UNEXPLAINED_IF_WIDE
    return breadth.unexplained_rad > max(most * breadth.phase_rad, _LEAST_UNEXPLAINED_RAD)


def _lost_share(planes: Tensor) -> float:
    """How much light is missing beside clear, sloping phase, for the amount of such phase.

    A rim that climbs by over π in a pixel sends its light past the pixels' reach. It then shows
    as a dark ring that no visible slope accounts for.
    """
    real, imaginary = planes
    amplitude = real.square().addcmul_(imaginary, imaginary).sqrt_()[1:-1, 1:-1]
    phase = torch.atan2(imaginary, real)
    # What each step lacks of half a turn, the short way round.
    down, across = (
        steps.abs_().sub_(math.pi).abs_()
        for steps in (phase[:, 1:-1].diff(dim=0), phase[1:-1].diff(dim=1))
    )
    slope = math.pi - down[1:].minimum(down[:-1]).minimum(across[:, 1:].minimum(across[:, :-1]))
    amplitude = amplitude / amplitude[::4, ::4].median().clamp(min=0.5)
    lens = (amplitude > 0.85) & (slope > 0.7)
    # The edge of a wide shadow has no phase to speak of.
    around = functional.pad(amplitude[None], (1, 1, 1, 1), "replicate")[0]
    shadow = _squares(around, 3, torch.add) < 9 * _OPAQUE
    near = _squares(functional.pad(torch.stack([lens, shadow]), (3, 3, 3, 3)), 7, torch.logical_or)
    half = (slope / 2).clamp_(min=1e-6)
    lost = half.sin().div_(half).sub_(0.2).sub_(amplitude).clamp_(min=0).mul_(near[0] & ~near[1])
    return float(lost.sum() / (functional.threshold(slope, 0.2, 0).mul_(amplitude).sum() + 30))


def _squares(image: Tensor, length: int, join: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Each square of pixels with sides of this length, joined into one."""
    for axis in (-2, -1):
        count = image.shape[axis] - length + 1
        image = reduce(join, (image.narrow(axis, start, count) for start in range(length)))
    return image
