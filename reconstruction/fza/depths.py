"""A scene at several depths: which part lies where, and the operator that has each in focus."""

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.fza import admm
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.shadows import Shadows

_ITERATIONS, _EXCLUSION = 80, 0.3
_SMOOTHING = 0.03  # of the picture's side


class _Layers(Operator):
    """That of the first distance, with one more for each other distance."""

    def __init__(self, shadows: Shadows, device: torch.device) -> None:
        assert shadows.plate
        distances_um = shadows.plate.distance_um, *shadows.plate.other_distances_um
        self.layers = [
            Operator(shadows.focused_at(each), device, shadows.support) for each in distances_um
        ]
        super().__init__(shadows, device)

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

    def __init__(self, shadows: Shadows, device: torch.device) -> None:
        super().__init__(shadows, device)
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

    def __init__(self, shadows: Shadows, device: torch.device, shares: Tensor) -> None:
        super().__init__(shadows, device)
        self._shares = shares

    def forward(self, x: Tensor, phases: slice = slice(None)) -> Tensor:
        return self._cast(torch.stack([x * share for share in self._shares]), phases)

    def backward(self, data: Tensor, phases: slice = slice(None)) -> Tensor:
        return (self._gather(data, phases).movedim(0, -3) * self._shares).sum(-3)


def in_layers(shadows: Shadows, device: torch.device, watch: admm.Watch) -> Fit:
    """Solve for a picture at each depth, where light at one keeps the others dark."""
    operator = Stacked(shadows, device)
    fit = Fit(shadows, device, operator, fixed=True)
    reach = max(round(_SMOOTHING * max(shadows.support)), 1)

    def shares_of(x: Tensor, reach: int) -> Tensor:
        light = operator.parts(x).mean(1).clamp(min=0)
        light = functional.avg_pool2d(light, 2 * reach + 1, 1, reach).square() + 1e-12
        return light / light.sum(0)

    def sparsity(x: Tensor) -> Tensor:
        return operator.joined(_EXCLUSION * fit.noise * (1 - shares_of(x, reach)))

    x, _ = admm.solve(fit, 1, _ITERATIONS, watch, sparsity=sparsity)
    shares = shares_of(x, 1)
    layered = Fit(shadows, device, Shared(shadows, device, shares), fixed=True)
    layered.findings["depth_shares"] = [round(each, 3) for each in shares.mean((1, 2)).tolist()]
    return layered
