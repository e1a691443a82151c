"""The linear reconstruction: Wiener-filtered back-propagation."""

import torch
from torch import Tensor

from unlensed.reconstruction.fza.operator import Operator, cosines
from unlensed.reconstruction.fza.shadows import Shadows

_BROAD_ORDERS = 5
_DAMPING = 0.25  # for each phase


class LinearInverse:
    """A filter cannot undo what the crop does to the pedestal, so the picture's broadest cosines
    are solved for exactly, before and after it."""

    def __init__(self, operator: Operator) -> None:
        self.operator, device = operator, operator.device
        down, across = (cosines(_BROAD_ORDERS, n, device) for n in operator.support)
        orders = [(a, b) for a in range(_BROAD_ORDERS) for b in range(_BROAD_ORDERS - a)]
        modes = torch.stack([down[a, :, None] * across[b] for a, b in orders])
        # Broad patterns do not diffract, so each colour can try out another one.
        responses = torch.cat(
            [operator.normal(some) for some in modes.split(operator.transfer.shape[1])]
        )
        self._modes = modes.flatten(1)
        self._responses = responses.flatten(1)
        gram = self._responses @ self._modes.T + 1e-4 * torch.eye(len(modes), device=device)
        self._solution: Tensor = torch.linalg.inv(gram)

    def __call__(self, frames: Tensor) -> Tensor:
        operator = self.operator
        gathered = operator.adjoint(frames)
        wanted = gathered.flatten(-2) @ self._modes.T
        rest = gathered - (wanted @ self._solution @ self._responses).view_as(gathered)
        x = operator.roughly_solved(rest, _DAMPING * len(frames))
        broad = (wanted - x.flatten(-2) @ self._responses.T) @ self._solution
        return x + (broad @ self._modes).view_as(x)


_latest: dict[object, LinearInverse] = {}


def kept_inverse(shadows: Shadows, device: torch.device) -> LinearInverse:
    """The next frame of a live view nearly always needs the same one."""
    key = shadows.bench_key, device
    if not (inverse := _latest.get(key)):
        _latest.clear()
        inverse = _latest[key] = LinearInverse(Operator(shadows, device))
    return inverse
