"""Refining each frame's height and shift against a field that nearly fits the frames."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core.spectral import power
from unlensed.reconstruction.geometry import FrameGeometry
from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.propagation import Propagator, frequencies, turns_per_um
from unlensed.reconstruction.holography.readout import lit_share

_LONGEST, _SETTLED = 0.25, 0.01  # of a pixel sideways, and of eight depths of field
_FAINTEST = 1e-6  # a blank field has no pose


class PoseSteps:
    """Newton's steps, from the gradients that the model finds anyway.

    The alignment before it works on aliased spectra, and on one part of the frames. Finer pixels
    need more than that gives.
    """

    def __init__(self, model: ForwardModel, contrast: Tensor) -> None:
        self._model, self._read = model, contrast.square().mul_(lit_share(model.measurement))
        down, across = frequencies(model.grid, model.optics, contrast.device)
        self._turns = turns_per_um(down[:, None] ** 2 + across**2, model.optics).float()
        self._down, self._across = -down.float(), -across.float()
        self._slopes: dict[int, Tensor] = {}
        self._curvatures: Tensor | None = None

    def inspect(self, index: int, lit: Tensor, conjugate: Tensor) -> None:
        """For `ForwardModel.gradient`."""
        if self._curvatures is None:
            # The amplitude answers to half of a change's power.
            self._curvatures = self._sums(power(lit).mul_(self._read), 2).mul_(math.pi)
        self._slopes[index] = self._sums(conjugate.mul_(lit).imag, 1)

    def step(self) -> bool:
        """Move the frames that were inspected. False if they are where they belong."""
        model, optics = self._model, self._model.measurement.optics
        assert self._curvatures is not None
        slopes = torch.stack([self._slopes[index] for index in range(len(model.planes))])
        steps_um = (slopes / (self._curvatures + _FAINTEST)).cpu().numpy().astype(float)
        self._curvatures = None
        steps_um[:, 0] *= [optics.wavelength_um / each.wavelength_um for each in model.geometries]
        units_um = np.array([8 * optics.depth_of_field_um, optics.pitch_um, optics.pitch_um])
        shares = ((steps_um - steps_um.mean(0)) / units_um).clip(-_LONGEST, _LONGEST)
        if not np.abs(shares).max() > _SETTLED:
            return False
        pairs = zip(model.geometries, shares * units_um, strict=True)
        model.place([_moved(geometry, by_um) for geometry, by_um in pairs])
        return True

    def _sums(self, values: Tensor, exponent: int) -> Tensor:
        """Weighted by a power of the turns that a micrometre of height, down and right makes."""
        return torch.stack(
            [
                (values * self._turns**exponent).sum(),
                values.sum(1) @ self._down**exponent,
                values.sum(0) @ self._across**exponent,
            ]
        )


def anchored_(model: ForwardModel, spectrum: Tensor) -> Sequence[FrameGeometry]:
    """Move the sample so that the first frame is where it was given. Returns all their places."""
    now, given = model.geometries[0], model.planes[0].geometry
    if now == given:
        return model.geometries
    off_um = np.subtract([now.distance_um, *now.shift_um], [given.distance_um, *given.shift_um])
    propagator = Propagator(model.grid, model.optics, spectrum.device)
    spectrum *= propagator.transfer(off_um[0], (off_um[1], off_um[2]))
    return [_moved(geometry, -off_um) for geometry in model.geometries]


def _moved(geometry: FrameGeometry, by_um: np.ndarray) -> FrameGeometry:
    height, down, right = np.add([geometry.distance_um, *geometry.shift_um], by_um).tolist()
    return replace(geometry, distance_um=height, shift_um=(down, right))
