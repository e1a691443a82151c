"""Finding the distances of a scene that has several, by focusing on each part of it in turn."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core.parabola import vertex_steps
from unlensed.reconstruction.fza import admm
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.optics import MAX_DISTANCES
from unlensed.reconstruction.fza.shadows import Shadows

_NEAREST_GAPS, _TRIALS = 10, (8, 80)
_STEP_PX = 1.2  # how far the plates' shadows move apart, or their rims outwards, in one trial
_CELLS = 12  # along the picture's side
_SAME_TRIALS, _LEAST_SHARE = 0.8, 0.12  # how near cells lie at one distance, and how many must


def distances_in(shadows: Shadows, frames: Tensor, watch: admm.Watch) -> list[float]:
    """The distances at which parts of the picture are sharpest, nearest first.

    A part's gradients are strongest where it is in focus, and where the plates' views of it meet.
    """
    assert shadows.plate
    gap_um, grey = shadows.plate.gap_um, frames.mean(1, keepdim=True)
    span_px = np.ptp(shadows.places_um(), axis=0).max() / shadows.binned_pitch_um
    count = int(np.clip(max(span_px, *shadows.shape) / _NEAREST_GAPS / _STEP_PX, *_TRIALS))
    growths = (np.arange(count) - 0.5) / (count * _NEAREST_GAPS)  # the first lies past infinity
    plain, sharpness = shadows.greyed(grey[:, 0].cpu().numpy()), []
    for done, growth in enumerate(growths.tolist()):
        operator = Operator(plain.focused_at(gap_um / growth), frames.device, shadows.support)
        sharpness.append(_in_cells(picture := operator.adjoint(grey) * operator.gain))
        watch(picture, done / count)
    trials, weights = _peaks(torch.stack(sharpness).flatten(1).cpu().numpy())
    found = np.interp(_crowds(trials, weights), np.arange(count), growths)
    return sorted((gap_um / found.clip(growths[1] / 10)).tolist())


def _in_cells(picture: Tensor) -> Tensor:
    smooth = functional.avg_pool2d(picture, 3, 1)
    slopes = smooth.diff(dim=1)[:, :, 1:].square() + smooth.diff(dim=2)[:, 1:].square()
    return functional.avg_pool2d(functional.adaptive_avg_pool2d(slopes, _CELLS), 2, 1)


def _peaks(sharpness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (trial, cell): each cell's best trial, with its fraction, and how far that stands out."""
    logs, cells = np.log(sharpness + 1e-30), np.arange(sharpness.shape[1])
    best = logs[1:-1].argmax(0) + 1
    before, peak, after = (logs[best + step, cells] for step in (-1, 0, 1))
    return best + vertex_steps(before, peak, after), (peak - np.median(logs, 0)).clip(1e-9) ** 2


def _crowds(trials: np.ndarray, weights: np.ndarray) -> list[float]:
    """Where the cells' best trials crowd together."""
    found, weights = list[float](), weights / weights.sum()
    nearness = np.exp(-(((trials[:, None] - trials) / _SAME_TRIALS) ** 2))
    while len(found) < MAX_DISTANCES:
        near = nearness[np.argmax(nearness @ weights)] * weights
        if near.sum() < _LEAST_SHARE:
            break
        found.append(float(near @ trials / near.sum()))
        weights = weights * (np.abs(trials - found[-1]) > 2 * _SAME_TRIALS)
    return found
