"""The last few micrometres of focus, which matter only on finer pixels."""

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.parabola import vertex_steps
from unlensed.reconstruction.core.spectral import power
from unlensed.reconstruction.holography.propagation import Propagator
from unlensed.reconstruction.optics import Optics

_TRIALS, _LIKELY_ERROR = 9, 0.015  # of the distance
_LEAST_GAIN = 1.005  # simulated cells in focus reach 1.002
_MOST_DISAGREEMENT = 0.3  # charts reach 0.1, and thick tissue on coarse pixels 0.8
_RIM_PX = 12


def defocus_um(planes: Tensor, optics: Optics, distance_um: float) -> float:
    """How much nearer to the sensor this twin-free field is sharpest, within a depth of field.

    Zero unless its edges are both fewest and steepest there, as a cell's own focusing moves the
    two apart. No prior may have shaped the field, or it would be sharpest where it is.
    """
    depth_um = optics.depth_of_field_um
    reach_um = min(max(_LIKELY_ERROR * abs(distance_um), depth_um / 2), depth_um)
    spectrum, trials_um = fft.fft_(torch.complex(*planes)), np.linspace(-1, 1, _TRIALS) * reach_um
    height, width = spectrum.shape
    propagator, rim = (
        Propagator((height, width), optics, planes.device),
        min(_RIM_PX, height // 4, width // 4),
    )
    scores = []
    for trial_um in trials_um.tolist():
        field = fft.ifft_(propagator.transfer(trial_um).mul_(spectrum))[rim:-rim, rim:-rim]
        squares = power(field.diff(dim=0)[:, 1:]) + power(field.diff(dim=1)[1:])
        scores.append(torch.stack([-squares.sqrt().mean(), squares.square().mean()]))
    fewest, steepest = curves = torch.stack(scores, 1).cpu().numpy().astype(float)
    tops = curves.argmax(1)
    within = tops.min() > 0 and tops.max() < _TRIALS - 1
    if not (within and steepest.max() > _LEAST_GAIN * steepest[_TRIALS // 2]):
        return 0.0
    one_um, other_um = _vertex(trials_um, fewest), _vertex(trials_um, steepest)
    mean_um = (one_um + other_um) / 2
    return mean_um if abs(one_um - other_um) < _MOST_DISAGREEMENT * abs(mean_um) else 0.0


def _vertex(places: np.ndarray, scores: np.ndarray) -> float:
    top = int(scores.argmax())
    steps = vertex_steps(*scores[top - 1 : top + 2])
    return float(places[top] + steps * (places[1] - places[0]))
