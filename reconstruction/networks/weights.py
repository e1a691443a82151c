"""Networks to and from safetensors files, which hold numbers and text but no code."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name

import torch
from safetensors.torch import load, save
from torch import nn

from unlensed.reconstruction.networks.metadata import (
    METADATA_KEY,
    Architecture,
    WeightsMetadata,
    identity,
    read_metadata,
    weights_file,
)
from unlensed.reconstruction.networks.problem import HologramNetwork

_CLASSES = {
    "istaholo": "true_optics:TrueOpticsNet",
    "istaholo-published": "published:PublishedNet",
    "hrnet": "comparison:HrNet",
    "y-net": "comparison:YNet",
    "dh-gan": "comparison:DhGan",
    "broad": "broad:BroadNet",
    "prior": "denoiser:Denoiser",
    "prior-ii": "recurrent_denoiser:RecurrentDenoiser",
}


@dataclass(frozen=True)
class Trained:
    network: nn.Module
    metadata: WeightsMetadata
    identity: dict[str, str]


def build(architecture: Architecture) -> nn.Module:
    network: nn.Module = resolve_name(f"{__package__}.{_CLASSES[architecture.network]}")(
        architecture
    )
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def write_tensors(
    path: Path, tensors: Mapping[str, torch.Tensor], metadata: WeightsMetadata
) -> None:
    """The file is replaced whole, so a crash leaves the one before."""
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    part = path.with_name(f"{path.name}.part")
    part.write_bytes(save(packed, {METADATA_KEY: metadata.model_dump_json()}))
    part.replace(path)


def read_network(path: str | Path, device: torch.device) -> Trained:
    path, metadata = weights_file(path), read_metadata(path)
    network, tensors = build(metadata.architecture), load(path.read_bytes())
    try:
        network.load_state_dict(tensors)
    except RuntimeError:
        name = metadata.architecture.network
        raise ValueError(f"the tensors in {path} do not fit the {name} that it names") from None
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{path} holds NaN or infinity; its training diverged")
    return Trained(network.to(device), metadata, identity(path))


def ready_network(path: str | Path, device: torch.device) -> Trained:
    """For use, not training. Kept until the file changes, as a live view asks for every frame."""
    path = weights_file(path)
    return _ready(path, path.stat().st_mtime_ns, device)


@lru_cache(maxsize=4)
def _ready(path: Path, modified_ns: int, device: torch.device) -> Trained:
    trained = read_network(path, device)
    trained.network.eval().requires_grad_(False)
    return trained


def hologram_network(
    path: Path, device: torch.device
) -> tuple[HologramNetwork, WeightsMetadata, dict[str, str]]:
    trained = ready_network(path, device)
    if not isinstance(trained.network, HologramNetwork):
        raise ValueError(f"{path} holds a prior for FZA pictures, not a network for holograms")
    if not {"wavelength_px", "fresnel_px"} <= trained.metadata.coverage.keys():
        raise ValueError(f"{path} does not say which geometries it covers")
    return trained.network, trained.metadata, trained.identity
