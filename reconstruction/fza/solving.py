"""From frames to a fitted model and its picture, which every iterative method starts with."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.following import now_and_then
from unlensed.reconstruction.fza import admm, mistakes
from unlensed.reconstruction.fza.centres import recentred
from unlensed.reconstruction.fza.depths import in_found_layers, in_layers
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.frames import binned_frames
from unlensed.reconstruction.fza.linear import kept_inverse
from unlensed.reconstruction.fza.outside import without_outside_light
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.surround import without_surround
from unlensed.reconstruction.fza.verdict import Verdict
from unlensed.reconstruction.result import Image, Monitor, Step

_ITERATIONS = 200
_FITS_ANYTHING = 0.6  # unknowns for each measured value
_CLEARLY_LESS = 0.55
_FLIPS = {"none": (1, 2), "horizontal": (1,), "vertical": (2,), "both": ()}
_FAR_R1 = "r1 seems further off than could be corrected. Check it, the pitch and the distance."
_MUCH_FOREIGN = 0.1  # of the frames' light


class _Attempt(NamedTuple):
    fit: Fit
    x: Tensor
    report: dict[str, Any]
    verdict: Verdict


def fitted(
    shadows: Shadows,
    device: torch.device,
    monitor: Monitor,
    strength: float = 1,
    iterations: int | None = None,
    *,
    coupled: bool = True,
    refit: bool = True,
) -> tuple[Fit, Tensor, dict[str, Any]]:
    """The model that explains the frames, its picture by total variation, and ADMM's report.

    If the model that was given leaves too much unexplained, others are tried.
    """

    def attempt(fit: Fit, start: float, end: float) -> _Attempt:
        watch, most = watching(fit, monitor, start, end), iterations or _ITERATIONS
        x, report = admm.solve(fit, strength, most, watch, coupled=coupled, refit=refit)
        return _Attempt(fit, x, report, fit.verdict(x))

    def waiting(start: float, end: float) -> admm.Watch:
        return lambda x, share: monitor(Step(start + (end - start) * share))

    shadows, advice, findings = _with_one_psf_each(shadows, device)
    if shadows.psfs is None and shadows.plate and shadows.plate.other_distances_um:
        best = attempt(in_layers(shadows, device, waiting(0, 0.7)), 0.7, 1)
        best.fit.doubts += _doubts(shadows, best.fit.frames)
        return best[:3]
    best = attempt(Fit(shadows, device), 0, 0.8)
    suspect = best.verdict.is_imperfect or best.fit.r1_is_out_of_reach or _fits_anything(shadows)
    frames = binned_frames(shadows, device)[0] if suspect else best.fit.frames
    remedy = _remedy_for(shadows, frames) if suspect else None
    if not remedy and best.fit.r1_is_out_of_reach:
        remedy = mistakes.regrown(shadows, 1 + best.fit.r1_error)
    if remedy:
        other = attempt(Fit(remedy.shadows, device), 0.8, 0.85) if refit else None
        if (
            other
            and not other.fit.r1_is_out_of_reach
            and (other.verdict.excess < best.verdict.excess or not other.verdict.is_imperfect)
        ):
            best, shadows, findings = other, remedy.shadows, findings | remedy.findings
            advice.append(f"{remedy.sentence}, which was used in place of what was given.")
        elif not other:
            best.fit.doubts.append(f"{remedy.sentence}.")
    refits, foreign = refit and not _fits_anything(shadows), best.fit.foreign_light > _MUCH_FOREIGN
    scenes = in_found_layers, without_outside_light
    for number, scene in enumerate(scenes[::-1] if foreign else scenes):
        at, wanted = 0.85 + 0.05 * number, refits and best.verdict.is_imperfect
        if wanted and (fit := scene(shadows, device, waiting(at, at + 0.04))):
            other = attempt(fit, at + 0.04, at + 0.05)
            best = other if other.verdict.excess < _CLEARLY_LESS * best.verdict.excess else best
    wanted = refits and foreign and best.verdict.is_poor  # a surround fits anything, so it is last
    if wanted and (fit := without_surround(shadows, device, waiting(0.95, 0.99))):
        best = attempt(fit, 0.99, 1)
    best.fit.advice[:0] = advice
    best.fit.findings |= findings
    best.fit.doubts += _doubts(shadows, frames)
    return best[:3]


def linear_image(shadows: Shadows, device: torch.device) -> Image:
    """By back-propagation, which corrects nothing but is put to the same test."""
    shadows, notes, findings = _with_one_psf_each(shadows, device)
    frames, advice = binned_frames(shadows, device)
    frames -= frames.mean((2, 3), keepdim=True)
    inverse = kept_inverse(shadows, device)
    x, operator, doubts = inverse(frames), inverse.operator, _doubts(shadows, frames)
    green = slice(len(x) // 2, len(x) // 2 + 1)  # one colour tells, and this runs live
    model = operator.cast(operator.spectrum(x[green]), operator.transfer[:, green])
    model, data = (
        operator.weighted_(model),
        operator.weighted_(frames[:, green].clone(memory_format=torch.contiguous_format)),
    )
    gains = (model * data).sum((1, 2, 3), True) / (model.square().sum((1, 2, 3), True) + 1e-30)
    verdict = Verdict.of(data, data - gains * model, linear=True)
    if _fits_anything(shadows):  # the twin image is left in, so the misfit says nothing
        verdict = replace(verdict, misfit=0)
    suspect = not verdict.is_poor and (verdict.is_imperfect or _fits_anything(shadows))
    search = partial(_remedy_for, shadows, frames, reorder=len(frames) == 2)
    if suspect and (remedy := now_and_then(f"remedy {hash(shadows.bench_key)}", search)):
        doubts.append(f"{remedy.sentence}.")
    doubts += verdict.doubts
    report = findings | {"unexplained": round(verdict.excess, 3)}
    planes = upright(x, shadows, 1 / operator.gain)
    return Image(planes, report, (*doubts, *advice, *notes), reliable=not doubts)


def watching(
    fit: Fit, monitor: Monitor, start: float, end: float
) -> Callable[[Tensor, float], None]:
    def watch(x: Tensor, share: float) -> None:
        monitor(Step(start + (end - start) * share, fit.noise, lambda: Image(_planes(x, fit))))

    return watch


def image_of(x: Tensor, fit: Fit, report: dict[str, Any], misfit: Tensor | None = None) -> Image:
    """`misfit` is this picture's, if it is at hand."""
    verdict = fit.verdict(x, misfit)
    doubts = [*fit.doubts, *verdict.doubts, *[_FAR_R1] * fit.r1_is_out_of_reach]
    report = report | fit.report() | {"unexplained": round(verdict.excess, 3)}
    return Image(_planes(x, fit), report, (*doubts, *fit.advice), reliable=not doubts)


def upright(x: Tensor, shadows: Shadows, scale: float) -> Tensor:
    """On the whole frame, and turned, as a plate's shadow moves against its source."""
    x = x.flip(_FLIPS[shadows.corrections.flip]) * scale
    if shadows.corrections.colour_matrix and len(x) == 3:  # on the frames, it would raise the noise
        x = torch.tensordot(x.new_tensor(shadows.corrections.unmixing), x, 1)
    top, left = ((n - lit) // 2 for n, lit in zip(shadows.shape, x.shape[1:], strict=True))
    return functional.pad(x, (left, left, top, top))


def _planes(x: Tensor, fit: Fit) -> Tensor:
    return upright(x, fit.given, fit.scale / fit.operator.gain)


def _with_one_psf_each(
    shadows: Shadows, device: torch.device
) -> tuple[Shadows, list[str], dict[str, Any]]:
    """With the advice and the findings of a choice from a depth stack."""
    if len(shadows.psfs or ()) <= len(shadows.frames):
        return shadows, [], {}
    chosen = mistakes.at_best_depth(shadows, binned_frames(shadows, device)[0])
    return chosen.shadows, [chosen.sentence], chosen.findings


def _remedy_for(
    shadows: Shadows, frames: Tensor, *, reorder: bool = True
) -> mistakes.Remedy | None:
    """The centres come first, as a wrong one hides the rings that tell r1 and the order."""
    return recentred(shadows, frames) or mistakes.remedy_for(shadows, frames, reorder=reorder)


def _fits_anything(shadows: Shadows) -> bool:
    """Whether the frames are so few that a wrong model leaves no misfit."""
    measured = len(shadows.frames) * math.prod(shadows.shape)
    return math.prod(shadows.support) > _FITS_ANYTHING * measured


def _doubts(shadows: Shadows, frames: Tensor) -> list[str]:
    """Those that no misfit would show."""
    if shadows.psfs is None:
        doubt = shadows.distance_is_guessed and shadows.plate and shadows.plate.distance_doubt
        return [doubt] if doubt else []
    doubts = [mistakes.CUT_PSF] * mistakes.is_cut_off(shadows)
    return doubts + (mistakes.psf_doubts(shadows, frames) if _fits_anything(shadows) else [])
