"""The Muon optimiser, for convolutions. torch's own takes only two-dimensional weights."""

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
        for weight in group["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            direction = _orthogonal(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            size = group["lr"] * _ADAM_STEP_RMS * max(direction.shape) ** 0.5
            weight.mul_(1 - group["lr"] * _DECAY).sub_(direction.reshape(weight.shape), alpha=size)


def _orthogonal(matrix: Tensor) -> Tensor:
    """By five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.mT).mT
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    a, b, c = _QUINTIC
    for _ in range(5):
        gram = x @ x.mT
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
