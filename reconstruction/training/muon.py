"""The Muon optimiser, for convolutions. torch's own takes only two-dimensional weights."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.95, 0.03
_QUINTIC = 3.4445, -4.7750, 2.0315
_ADAM_STEP_RMS = 0.2  # so that one learning rate serves both


class Muon(torch.optim.Optimizer):
    """Steps along the momentum with all its singular values made nearly equal."""

    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        super().__init__(parameters, {"lr": rate})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape = defaultdict[torch.Size, list[Tensor]](list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        # Kernels of one shape go together, as a GPU's time is spent on starting each operation.
        for weights in by_shape.values():
            ahead = torch.stack([self._looking_ahead(weight) for weight in weights])
            directions = _orthogonal(ahead.flatten(2))
            size = group["lr"] * _ADAM_STEP_RMS * max(directions.shape[1:]) ** 0.5
            for weight, direction in zip(weights, directions.reshape(ahead.shape), strict=True):
                weight.mul_(1 - group["lr"] * _DECAY).sub_(direction, alpha=size)

    def _looking_ahead(self, weight: Tensor) -> Tensor:
        """Nesterov's form of the momentum, which it updates."""
        state, gradient = self.state[weight], weight.grad
        assert gradient is not None
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)


def _orthogonal(matrices: Tensor) -> Tensor:
    """By five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    a, b, c = _QUINTIC
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
