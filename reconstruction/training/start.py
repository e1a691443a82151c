"""From settings to a network that is ready to be trained."""

from pathlib import Path
from typing import cast, get_args

import torch
from torch import nn

from unlensed.reconstruction.networks.metadata import (
    Architecture,
    Shipped,
    WeightsMetadata,
    named_weights,
    read_metadata,
)
from unlensed.reconstruction.networks.weights import build, read_network
from unlensed.reconstruction.training.settings import TrainSettings
from unlensed.reconstruction.training.trainer import TrainingData
from unlensed.reconstruction.version import software_version


def start_file(settings: TrainSettings) -> Path | None:
    kind = cast(Shipped, settings.network) if settings.network in get_args(Shipped) else "istaholo"
    return settings.start and named_weights(settings.start, kind)


def architecture_for(settings: TrainSettings) -> Architecture:
    wanted = settings.model_dump(include=set(Architecture.model_fields), exclude_none=True)
    if not (start := start_file(settings)):
        return Architecture(**wanted)
    found = read_metadata(start).architecture
    if found == Architecture(network="prior") and settings.network == "prior-ii":
        found = Architecture(network="prior-ii")  # which holds a plain prior
    for key, value in wanted.items():
        if getattr(found, key) != value:
            raise ValueError(f"{start} has {key} {getattr(found, key)}, not {value}")
    return found


def prepared(
    settings: TrainSettings, training_data: TrainingData
) -> tuple[nn.Module, WeightsMetadata]:
    """The network before its first step, and the metadata that its weights will carry."""
    architecture = architecture_for(settings)
    provenance = {
        **training_data.provenance,
        "settings": settings.model_dump(mode="json", exclude={"start"}, exclude_none=True),
        "software_version": software_version(),
        "torch_version": str(torch.__version__),
    }
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network = build(architecture)
    if start := start_file(settings):
        trained = read_network(start, torch.device("cpu"))
        network.load_state_dict(trained.network.state_dict(), strict=False)
        provenance["fine_tuned_from"] = trained.identity | {
            "provenance": trained.metadata.provenance
        }
    return network, WeightsMetadata(
        architecture=architecture, coverage=training_data.coverage, provenance=provenance
    )
