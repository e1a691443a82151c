"""What a holographic network is given, and what it must do."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unlensed.reconstruction.optics import Optics

Window = tuple[slice, slice]
CONDITIONS = 5


@dataclass(frozen=True)
class Problem:
    """A batch of holograms. Fields are (batch, real and imaginary, y, x), about 1 where clear."""

    start: Callable[[], Tensor]
    """The back-propagated amplitudes, on a grid that holds the sensor."""
    descent: Callable[[Tensor], Tensor]
    """x ↦ −∇f(x) on that grid, for the misfit f of the true optics. It holds until called again."""
    sensor: Window
    wanted: Window
    """The part of the sensor that the answer is for."""
    asm: Callable[[], Tensor]
    """The ASM reconstruction there."""
    amplitude: Tensor
    """The first hologram's √I there, (batch, 1, y, x)."""
    contrast: Tensor
    """The spread of √I, (batch,)."""
    geometry: Tensor
    """(batch, CONDITIONS − 1), from `geometry_features`."""
    pause: Callable[[], None] = lambda: None
    """Called often, and may raise to cancel."""


class HologramNetwork(nn.Module):
    uses_optics = False
    """Otherwise its weights fit one geometry, and it takes one height."""

    def forward(self, problem: Problem) -> list[Tensor]:
        """The field after each stage while training, and otherwise only after the last."""
        raise NotImplementedError

    def own_loss(self, field: Tensor, label: Tensor) -> Tensor | float:
        """What this network is trained on besides its error."""
        return 0.0


def geometry_features(optics: Optics, distances_um: Sequence[float]) -> list[float]:
    """Each within about ±1."""
    return [
        optics.medium_wavelength_um / optics.pitch_um - 0.5,
        math.log(optics.fresnel_px(min(distances_um)) / 300) / 3,
        math.log1p(optics.fresnel_px(max(distances_um) - min(distances_um))) / 3,
        1 - 1 / len(distances_um),
    ]


def clear_field(like: Tensor) -> Tensor:
    """1 + 0i, shaped to broadcast."""
    return torch.eye(2, 1, device=like.device)[..., None]
