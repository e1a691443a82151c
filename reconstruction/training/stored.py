"""Training data from a data set on disk."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unlensed.reconstruction.holography.propagation import padded_shape
from unlensed.reconstruction.networks.coverage import geometry_of
from unlensed.reconstruction.training.batch import Batch, transfers
from unlensed.reconstruction.training.dataset import Samples, read_description, read_samples
from unlensed.reconstruction.training.losses import labelled_loss, physics_loss

# How far from the geometries that it has seen a network is trusted.
_REACH_WITH_OPTICS, _REACH_WITHOUT = 2.0, 1.05


class StoredSet:
    def __init__(self, folder: Path, *, labels: bool, uses_optics: bool, tuning: bool) -> None:
        description = read_description(folder)
        self._samples = read_samples(folder, "train")
        # Flattened labels make a good network worse, yet teach a new one most of what it needs.
        usable = description.has_true_labels if tuning else description.labels != "none"
        self._loss = labelled_loss if labels and usable else physics_loss
        if labels and not usable and description.labels != "none":
            logging.getLogger(__name__).warning(
                "The labels in %s were never judged reliable, so the holograms alone will teach. "
                "To use labels, make the data set again.",
                folder,
            )
        self.labelled = self._loss is labelled_loss
        geometries = map(self._samples.optics, range(len(self._samples)))
        seen = [geometry_of(optics, distance_um) for optics, (distance_um,) in geometries]
        reach = _REACH_WITH_OPTICS if uses_optics else _REACH_WITHOUT
        self.coverage = {
            key: (min(each[key] for each in seen) / reach, max(each[key] for each in seen) * reach)
            for key in seen[0]
        }
        self.provenance: dict[str, Any] = {
            "data": description.model_dump(mode="json"),
            "labelled": self.labelled,
        }

    def loss(
        self, network: nn.Module, count: int, rng: np.random.Generator, device: torch.device
    ) -> Tensor:
        picks = rng.choice(len(self._samples), count, replace=count > len(self._samples))
        return self._loss(network, batch_of(self._samples, picks.tolist(), device), rng)


def batch_of(samples: Samples, picks: Sequence[int], device: torch.device) -> Batch:
    def taken(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array[list(picks)]).to(device).float()

    geometries, shape = [samples.optics(index) for index in picks], samples.amplitude.shape[1:]
    side = max(padded_shape(shape, optics, z_um)[0] for optics, (z_um,) in geometries)
    return Batch(
        taken(samples.amplitude)[:, None],
        torch.stack([transfers(each, side, device, shape) for each in geometries]),
        geometries,
        None if samples.label is None else taken(samples.label),
        taken(samples.asm),
    )
