"""How wrong a holographic network is."""

import torch
from torch import Tensor, nn

from unlensed.reconstruction.networks.problem import HologramNetwork, clear_field
from unlensed.reconstruction.training.batch import Batch

_EARLIER_SHARE = 0.5  # μ
_BLANK_VARIANCE = 1e-4


def labelled_loss(network: nn.Module, batch: Batch) -> Tensor:
    """The last stage's error, plus μ / (K − 1) times the sum of the earlier stages'."""
    assert isinstance(network, HologramNetwork) and batch.label is not None
    fields = network(batch.problem())
    error = _relative_error if network.uses_optics else _squared_error
    *earlier, last = (error(field, batch.label) for field in fields)
    loss = last + _EARLIER_SHARE * sum(earlier) / max(len(earlier), 1)
    return loss + network.own_loss(fields[-1], batch.label)


def _squared_error(field: Tensor, label: Tensor) -> Tensor:
    return (field - label).square().mean()


def _relative_error(field: Tensor, label: Tensor) -> Tensor:
    """Root-mean-square, over the label's own, so that faint samples count as much as strong ones.

    A hologram leaves the overall phase open, so that is taken out first.
    """
    estimate, truth = (torch.complex(each[:, 0], each[:, 1]) for each in (field, label))
    turn = (truth * estimate.detach().conj()).mean((1, 2), keepdim=True).sgn()
    squares = torch.view_as_real(estimate * turn - truth).square().mean((1, 2, 3))
    variance = (label - clear_field(label)).var((2, 3)).mean(1)
    return (squares / (variance + _BLANK_VARIANCE) + 1e-8).sqrt().mean()
