"""Pulling a picture towards the data."""

import torch
from torch import Tensor

from unlensed.reconstruction.fza.operator import Operator

_TINY = 1e-30


class Consistency:
    """x = argmin ½‖A x − y‖² + ½ μ ‖x − z‖², by conjugate gradients from the last answer.

    As z changes little between calls, a step or two keeps up with it.
    """

    def __init__(
        self, operator: Operator, frames: Tensor, x: Tensor, phases: slice = slice(None)
    ) -> None:
        self._operator, self._phases, self.x = operator, phases, x
        misfit = frames[phases] - operator.forward(x, phases)
        self._downhill = operator.adjoint(misfit, phases)

    def pulled(self, z: Tensor, mu: float, steps: int) -> Tensor:
        operator = self._operator
        share = len(operator.transfer[self._phases]) / len(operator.transfer)
        residual = torch.add(self._downhill, z - self.x, alpha=mu)
        last: tuple[Tensor, Tensor] | None = None
        for remaining in reversed(range(steps)):
            guess = operator.roughly_solved(residual, mu, share)
            size = _dot(residual, guess)
            direction = guess.addcmul_(size / last[0], last[1]) if last else guess
            image = operator.normal(direction, self._phases)
            curved = torch.add(image, direction, alpha=mu)
            length, last = size / _dot(direction, curved), (size, direction)
            self.x = torch.addcmul(self.x, length, direction)
            self._downhill.addcmul_(length, image, value=-1)
            if remaining:
                residual.addcmul_(length, curved, value=-1)
        return self.x


def _dot(a: Tensor, b: Tensor) -> Tensor:
    """For each colour, as they are separate problems."""
    return (a * b).sum((1, 2), keepdim=True) + _TINY
