"""How wrong a holographic network is."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from unlensed.reconstruction.networks.problem import HologramNetwork, clear_field
from unlensed.reconstruction.training.batch import Batch, middle, transfers

_EARLIER_SHARE = 0.5  # μ
_BLANK_VARIANCE = 1e-4
_RESIMULATED_SHARE = 0.5


def labelled_loss(network: nn.Module, batch: Batch, rng: Generator) -> Tensor:
    """The last stage's error, plus μ / (K − 1) times the sum of the earlier stages'."""
    assert isinstance(network, HologramNetwork) and batch.label is not None
    fields = network(batch.problem())
    error = _relative_error if network.uses_optics else _squared_error
    *earlier, last = (error(field, batch.label) for field in fields)
    loss = last + _EARLIER_SHARE * sum(earlier) / max(len(earlier), 1)
    return loss + network.own_loss(fields[-1], batch.label)


def physics_loss(network: nn.Module, batch: Batch, rng: Generator) -> Tensor:
    """With no labels: the field must explain its hologram, and be found again in a new one.

    The first alone is also met by a field with its twin. The second, from the field shifted,
    turned and at another distance, is not, as there the twin is no longer an echo of the sample.
    """
    assert isinstance(network, HologramNetwork)
    if network.uses_optics:  # the whole sensor, as light from its margin reaches the middle
        batch = replace(batch, label=None, asm=None)
    problem = batch.problem()
    field, clear = network(problem)[-1], clear_field(batch.amplitudes)
    whole = clear.expand(len(field), 2, *batch.transfers.shape[-2:]).clone()
    whole[..., *problem.wanted] = field
    inner = np.s_[..., *middle(batch.amplitudes.shape, [n // 8 * 6 for n in field.shape])]
    excess = (batch.waves(whole).abs() - batch.amplitudes)[inner]
    spread = batch.amplitudes[inner].var((1, 2, 3)) + _BLANK_VARIANCE
    misfit = (excess.square().mean((1, 2, 3)) / spread).sqrt().mean()

    side = field.shape[-1]
    truth = (
        field.detach()
        .rot90(int(rng.integers(4)), (2, 3))
        .roll(rng.integers(side, size=2).tolist(), (2, 3))
    )
    stretch = rng.uniform(0.7, 1.4) if network.uses_optics else 1
    geometries = [
        (optics, [z_um * stretch for z_um in heights]) for optics, heights in batch.geometries
    ]
    responses = torch.stack([transfers(each, side, field.device) for each in geometries])
    again = Batch(truth[:, :1], responses, geometries, truth)
    noise = torch.from_numpy(rng.standard_normal(again.amplitudes.shape, np.float32)).to(
        field.device
    )
    # What the field leaves unexplained is the best guess at the camera's noise.
    level = excess.detach().diff().std((1, 2, 3), keepdim=True) / 2**0.5
    again = replace(again, amplitudes=(again.waves(truth).abs() + level * noise).abs())
    return misfit + _RESIMULATED_SHARE * _relative_error(network(again.problem())[-1], truth)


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
