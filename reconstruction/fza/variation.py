"""Total variation on colour pictures."""

import torch
from torch import Tensor

from unlensed.reconstruction.core.total_variation import TotalVariation

_CHROMA_WEIGHT = 2.0
_OPPONENT = torch.nn.functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))


class ColourVariation:
    """The proximal step of TV(luminance) + 2 TV(both chromas), or of each colour's own TV."""

    def __init__(self, like: Tensor, *, coupled: bool = True) -> None:
        self._basis = _OPPONENT.to(like) if coupled and len(like) == 3 else None
        groups = [(slice(colour, colour + 1), 1.0) for colour in range(len(like))]
        self._groups = groups if self._basis is None else [groups[0], (slice(1, 3), _CHROMA_WEIGHT)]
        self._steps = [TotalVariation(like[part], 0, damping=1) for part, _ in self._groups]

    def __call__(self, x: Tensor, weight: float) -> Tensor:
        x = x.clone() if self._basis is None else torch.tensordot(self._basis, x, 1)
        for step, (part, share) in zip(self._steps, self._groups, strict=True):
            step.weight = weight * share
            step.apply_(x[part])
        return x if self._basis is None else torch.tensordot(self._basis.T, x, 1)
