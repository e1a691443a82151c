"""Score models, all as denoisers: s(x, σ) = (Den(x, σ) − x) / σ²."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.networks.denoiser import Denoiser
from unlensed.reconstruction.networks.metadata import Shipped, named_weights
from unlensed.reconstruction.networks.recurrent_denoiser import RecurrentDenoiser
from unlensed.reconstruction.networks.weights import ready_network

HUB_PRIORS = "google/ncsnpp-church-256", "google/ncsnpp-bedroom-256"
_MARGIN_PX = 4


@dataclass(frozen=True)
class Prior:
    network: Callable[[Tensor, Tensor], Tensor]
    """Den on a batch of three or six channels, with a σ for each."""
    channels: int
    identity: dict[str, str]
    stride: int = 8
    upright_only: bool = False
    recurrent: RecurrentDenoiser | None = None
    """MLDM-II's second network, which works beside this one."""

    def denoised(self, copies: Tensor, sigma: float, turn: int) -> Tensor:
        """Of one or two noisy copies of a picture, (copy, colour, y, x).

        `turn` picks a rotation, mirroring and shift for the network to see. Varying it averages
        the network's own errors away.
        """
        count, colours, height, width = copies.shape
        if count * 3 > self.channels:
            # The mean of exact copies holds all that they say, so three channels can stand for six.
            mean = copies.mean(0, keepdim=True)
            return self.denoised(mean, sigma / math.sqrt(2), turn).expand_as(copies)
        near = _MARGIN_PX + turn // 8 % 2
        far = [_MARGIN_PX + (-(n + near + _MARGIN_PX)) % self.stride for n in (height, width)]
        x = copies.expand(-1, 3, -1, -1).flatten(0, 1)[None]
        mode = "reflect" if max(far) < min(height, width) else "replicate"
        x = functional.pad(x, (near, far[1], near, far[0]), mode=mode)
        # The sensor's picture is upside down, which two quarter turns undo.
        quarters, mirrored = 2 if self.upright_only else turn % 4, turn & 4
        x = (x.flip(3) if mirrored else x).rot90(quarters, (2, 3))
        # Three equal channels have all their noise along grey, where it is √3 times as strong.
        x = self.network(x, x.new_full((1,), sigma * math.sqrt(3 / colours))).rot90(
            -quarters, (2, 3)
        )
        x = (x.flip(3) if mirrored else x)[0, :, near : near + height, near : near + width]
        x = x.reshape(count, 3, height, width)
        return x if colours == 3 else x.mean(1, keepdim=True)


def load_prior(source: Path | None, device: torch.device, shipped: Shipped = "prior") -> Prior:
    """Weights of our own, a public NCSN++ checkpoint by name, or a folder of one."""
    if source and (source.as_posix() in HUB_PRIORS or (source / "config.json").is_file()):
        return _ncsn(source.as_posix(), None, device)
    if source and (source / "unet" / "config.json").is_file():
        return _ncsn(source.as_posix(), "unet", device)
    trained = ready_network(path := named_weights(source, shipped), device)
    if isinstance(trained.network, RecurrentDenoiser):
        return replace(
            load_prior(None, device), identity=trained.identity, recurrent=trained.network
        )
    if not isinstance(trained.network, Denoiser):
        raise ValueError(f"{path} holds a network for holograms, not a prior for FZA pictures")
    return Prior(trained.network, trained.network.channels, trained.identity)


@lru_cache(maxsize=1)
def _ncsn(name: str, subfolder: str | None, device: torch.device) -> Prior:
    try:
        from diffusers import UNet2DModel
    except ImportError:
        raise ValueError('NCSN++ needs the "ncsn" extra: pip install ".[ncsn]"') from None
    models: Any = UNet2DModel
    try:
        model = models.from_pretrained(
            name, subfolder=subfolder, use_safetensors=True, low_cpu_mem_usage=False
        )
    except OSError as error:
        raise ValueError(f"cannot load {name} as safetensors: {error}") from None
    config = model.config
    if config.time_embedding_type != "fourier" or config.in_channels not in (3, 6):
        raise ValueError(f"{name} is not a variance-exploding NCSN++ of three or six channels")
    model = model.to(device).eval().requires_grad_(False)

    def network(x: Tensor, sigma: Tensor) -> Tensor:
        score: Tensor = model(x, sigma).sample
        return x + sigma[:, None, None, None] ** 2 * score

    stride = 2 ** (len(config.block_out_channels) - 1)
    return Prior(network, config.in_channels, {"ncsnpp": name}, stride, upright_only=True)
