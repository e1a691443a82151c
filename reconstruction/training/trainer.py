"""One training loop for every network."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn

from unlensed.reconstruction.core.compute import describe_device
from unlensed.reconstruction.networks.metadata import WEIGHTS_FILE, WeightsMetadata, read_metadata
from unlensed.reconstruction.networks.weights import write_tensors
from unlensed.reconstruction.training.ahead import (
    BatchLoss,
    SimulatedOnHost,
    simulated_ahead,
    spare_processes,
    step_rng,
)
from unlensed.reconstruction.training.muon import Muon
from unlensed.reconstruction.training.settings import TrainSettings

CHECKPOINT_FILE = "checkpoint.safetensors"
_CHECKPOINT_EVERY_S = 60
_RATE, _FINE_TUNING_SHARE = 0.003, 0.1
_WARM_SHARE, _DECAY_SHARE = 0.03, 0.7


class TrainingData(Protocol):
    """What there is to learn."""

    @property
    def coverage(self) -> dict[str, tuple[float, float]]: ...

    @property
    def provenance(self) -> dict[str, Any]: ...

    def loss(
        self, network: nn.Module, count: int, rng: np.random.Generator, device: torch.device
    ) -> Tensor:
        """Of one batch, drawn with `rng` alone."""


@dataclass(frozen=True)
class TrainingProgress:
    losses: list[float]
    """One for each step so far."""
    steps: int
    seconds: float


def fit(
    network: nn.Module,
    metadata: WeightsMetadata,
    training_data: TrainingData,
    settings: TrainSettings,
    folder: Path,
    device: torch.device,
    watch: Callable[[TrainingProgress], None],
) -> TrainingProgress:
    """Train, from the checkpoint in `folder` if there is one. `watch` may raise to stop.

    Each step's batch and rate follow from the seed and the step's number, so a resumed run ends
    with the same weights as an unbroken one.
    """
    network.to(device).train()
    peak = settings.learning_rate or _RATE * (_FINE_TUNING_SHARE if settings.start else 1)
    optimisers = _optimisers(network, settings, peak)
    mixed = _is_mixed(settings, device)
    losses, spent_s = _resume(folder / CHECKPOINT_FILE, network, optimisers)
    started = saved = time.monotonic()

    def progress() -> TrainingProgress:
        return TrainingProgress(losses, settings.steps, spent_s + time.monotonic() - started)

    def checkpoint() -> None:
        done = {"steps_done": len(losses), "seconds": round(progress().seconds, 1)}
        done_on = {"device": describe_device(device), "mixed_precision": mixed}
        stamped = metadata.model_copy(update={"provenance": metadata.provenance | done | done_on})
        write_tensors(folder / CHECKPOINT_FILE, _state(network, optimisers, losses), stamped)
        write_tensors(folder / WEIGHTS_FILE, network.state_dict(), stamped)

    whole = True  # whether the weights are those after `losses`, with no update half made
    try:
        steps = range(len(losses), settings.steps)
        for step, loss_of in zip(
            steps, _losses(training_data, settings, steps, device), strict=True
        ):
            with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
                loss = loss_of(network, device)
            network.zero_grad()
            loss.backward()
            if not math.isfinite(nn.utils.clip_grad_norm_(network.parameters(), 1.0)):
                raise ValueError(f"training diverged at step {step + 1}; lower the learning rate")
            whole = False
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = peak * _rate_share(step, settings.steps)
                optimiser.step()
            losses.append(loss.item())
            whole = True
            watch(progress())
            if time.monotonic() - saved > _CHECKPOINT_EVERY_S:
                checkpoint()
                saved = time.monotonic()
    finally:
        if whole and losses:
            checkpoint()
    return progress()


def _losses(
    training_data: TrainingData, settings: TrainSettings, steps: range, device: torch.device
) -> Iterable[BatchLoss]:
    if isinstance(training_data, SimulatedOnHost) and (processes := spare_processes(device)):
        return simulated_ahead(training_data, settings.batch, settings.seed, steps, processes)

    def loss(step: int, network: nn.Module, device: torch.device) -> Tensor:
        return training_data.loss(network, settings.batch, step_rng(settings.seed, step), device)

    return (partial(loss, step) for step in steps)


def _rate_share(step: int, steps: int) -> float:
    return min((step + 1) / (_WARM_SHARE * steps + 1), 1, (steps - step) / (_DECAY_SHARE * steps))


def _is_mixed(settings: TrainSettings, device: torch.device) -> bool:
    if settings.precision != "auto":
        return settings.precision == "mixed"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def _optimisers(
    network: nn.Module, settings: TrainSettings, rate: float
) -> list[torch.optim.Optimizer]:
    def suits_muon(parameter: Tensor) -> bool:
        return settings.optimiser == "muon" and parameter.ndim == 4 and min(parameter.shape[:2]) > 4

    kernels = [each for each in network.parameters() if suits_muon(each)]
    rest = [each for each in network.parameters() if not suits_muon(each)]
    adam = torch.optim.Adam(rest, rate, betas=(0.9, 0.99))
    return [adam, Muon(kernels, rate)] if kernels else [adam]


def _state(
    network: nn.Module, optimisers: list[torch.optim.Optimizer], losses: list[float]
) -> dict[str, Tensor]:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": tensor for name, tensor in state.items()}
    return tensors | {"losses/all": torch.tensor(losses, dtype=torch.float64)}


def _resume(
    path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer]
) -> tuple[list[float], float]:
    """The losses and the seconds so far."""
    if not path.exists():
        return [], 0.0
    metadata, groups = read_metadata(path), dict[str, dict[str, Tensor]]()
    for key, tensor in load(path.read_bytes()).items():
        group, name = key.rsplit("/", 1)
        groups.setdefault(group, {})[name] = tensor
    network.load_state_dict(groups["network"])
    for number, optimiser in enumerate(optimisers):
        saved = optimiser.state_dict()
        indices = (i for i in saved["param_groups"][0]["params"] if f"{number}/{i}" in groups)
        optimiser.load_state_dict(saved | {"state": {i: groups[f"{number}/{i}"] for i in indices}})
    return groups["losses"]["all"].tolist(), metadata.provenance["seconds"]
