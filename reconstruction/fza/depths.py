"""A scene at several depths: which part lies where, and the operator that has each in focus."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.fza import admm
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.frames import binned_frames
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.relaxation import RELAXATION
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.sweep import distances_in

_ITERATIONS, _EXCLUSION = 80, 0.3
_SMOOTHING = 0.03  # of the picture's side
# Of the shadow's growth, gap / distance: the step that gives its slope, the largest step, the
# change that counts as none, and the least.
_PROBE, _LINEAR, _SETTLED, _FARTHEST = 1e-4, 1e-3, 5e-5, 1e-4


class _Layers(Operator):
    """That of the frames' own distance, with one more for each of these."""

    def __init__(
        self, shadows: Shadows, device: torch.device, distances_um: Sequence[float]
    ) -> None:
        super().__init__(shadows, device)
        self._shadows = shadows
        self.focus(distances_um)

    def focus(self, distances_um: Sequence[float]) -> None:
        self.distances_um, self.layers = distances_um, [self.at(each) for each in distances_um]

    def at(self, distance_um: float) -> Operator:
        return Operator(self._shadows.focused_at(distance_um), self.device, self._shadows.support)

    @property
    def _is_one_convolution(self) -> bool:
        return False

    def _cast(self, parts: Tensor, phases: slice) -> Tensor:
        pairs = zip(self.layers, parts, strict=True)
        return torch.stack([layer.forward(part, phases) for layer, part in pairs]).sum(0)

    def _gather(self, data: Tensor, phases: slice) -> Tensor:
        return torch.stack([layer.backward(data, phases) for layer in self.layers])


class Stacked(_Layers):
    """Its picture is a whole one for each depth, one below the other."""

    def __init__(
        self, shadows: Shadows, device: torch.device, distances_um: Sequence[float]
    ) -> None:
        super().__init__(shadows, device, distances_um)
        self.support = len(self.layers) * self.support[0], self.support[1]

    def parts(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, -2, (len(self.layers), -1)).movedim(-3, 0)

    def joined(self, parts: Tensor) -> Tensor:
        return parts.movedim(0, -3).flatten(-3, -2)

    def forward(self, x: Tensor, phases: slice = slice(None)) -> Tensor:
        return self._cast(self.parts(x), phases)

    def backward(self, data: Tensor, phases: slice = slice(None)) -> Tensor:
        return self.joined(self._gather(data, phases))

    def roughly_solved(self, x: Tensor, mu: float | Tensor, share: float = 1.0) -> Tensor:
        return self.joined(self.layers[0].roughly_solved(self.parts(x), mu, share))


class Shared(_Layers):
    """Each pixel of its picture is shared out among the depths."""

    def __init__(
        self, shadows: Shadows, device: torch.device, distances_um: Sequence[float], shares: Tensor
    ) -> None:
        super().__init__(shadows, device, distances_um)
        self._shares = shares

    def forward(self, x: Tensor, phases: slice = slice(None)) -> Tensor:
        return self._cast(torch.stack([x * share for share in self._shares]), phases)

    def backward(self, data: Tensor, phases: slice = slice(None)) -> Tensor:
        return (self._gather(data, phases).movedim(0, -3) * self._shares).sum(-3)


class _DistanceFit(Fit):
    """It also corrects each layer's distance, by a Gauss-Newton step."""

    operator: Stacked

    def refine(self, x: Tensor) -> tuple[np.ndarray, bool]:
        (shift_px, settled), operator = super().refine(x), self.operator
        assert self.given.plate
        gap_um, misfit, steps = self.given.plate.gap_um, self.misfit(x), []
        growths = gap_um / np.array(operator.distances_um)
        for growth, layer, part in zip(growths, operator.layers, operator.parts(x), strict=True):
            probe = operator.at(gap_um / (growth + _PROBE))
            slope = probe.forward(part).mul_(probe.gain / layer.gain).sub_(layer.forward(part))
            operator.weighted_(slope)
            steps.append((slope * misfit).sum() / (slope.square().sum() + 1e-30))
        moved = (RELAXATION * _PROBE * torch.stack(steps).cpu().numpy()).clip(-_LINEAR, _LINEAR)
        operator.focus((gap_um / (growths + moved).clip(_FARTHEST)).tolist())
        return shift_px, settled and bool(np.abs(moved).max() < _SETTLED)


def in_layers(
    shadows: Shadows, device: torch.device, watch: admm.Watch, found_um: Sequence[float] = ()
) -> Fit:
    """Solve for a picture at each depth, where light at one keeps the others dark.

    The depths are the plate's own, or else those that were found, which are then refined.
    """
    assert shadows.plate
    given_um = shadows.plate.distance_um, *shadows.plate.other_distances_um
    operator = Stacked(shadows, device, found_um or given_um)
    fit = (_DistanceFit if found_um else Fit)(shadows, device, operator, fixed=True)
    reach = max(round(_SMOOTHING * max(shadows.support)), 1)

    def shares_of(x: Tensor, reach: int) -> Tensor:
        light = operator.parts(x).mean(1).clamp(min=0)
        light = functional.avg_pool2d(light, 2 * reach + 1, 1, reach).square() + 1e-12
        return light / light.sum(0)

    def sparsity(x: Tensor) -> Tensor:
        return operator.joined(_EXCLUSION * fit.noise * (1 - shares_of(x, reach)))

    x, _ = admm.solve(fit, 1, _ITERATIONS, watch, sparsity=sparsity)
    shares = shares_of(x, 1)
    layered = Fit(
        shadows, device, Shared(shadows, device, operator.distances_um, shares), fixed=True
    )
    layered.findings["depth_shares"] = [round(each, 3) for each in shares.mean((1, 2)).tolist()]
    if found_um:
        found_um = layered.findings["distances_um"] = [round(x, -2) for x in operator.distances_um]
        layered.advice.append(
            f"The scene has parts at about {' and '.join(f'{x / 1000:.0f}' for x in found_um)} mm, "
            "which were all brought into focus. The scale is that of the distance given."
        )
    return layered


def in_found_layers(shadows: Shadows, device: torch.device, watch: admm.Watch) -> Fit | None:
    """If the frames show several distances. That needs the plates' places, for their parallax."""
    if shadows.psfs is not None or not shadows.corners_px:
        return None
    found_um = distances_in(shadows, binned_frames(shadows, device)[0], lambda x, _: watch(x, 0))
    return in_layers(shadows, device, watch, found_um) if len(found_um) > 1 else None
