"""PSNR and SSIM on the test part of a data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch

from unlensed.reconstruction.holography.background import with_clear_background
from unlensed.reconstruction.metrics import fidelity
from unlensed.reconstruction.networks.coverage import check_coverage
from unlensed.reconstruction.networks.weights import hologram_network
from unlensed.reconstruction.result import Monitor, Reconstruction, Step
from unlensed.reconstruction.training.dataset import read_description, read_samples
from unlensed.reconstruction.training.simulated_sets import ABSORBED
from unlensed.reconstruction.training.stored import batch_of

_BATCH, _EXAMPLES = 4, 3


@dataclass(frozen=True)
class Scores:
    """Of one method, on one part of the field."""

    method: str
    part: str
    psnr_db: float
    ssim: float
    examples: list[np.ndarray]
    truths: list[np.ndarray]


@torch.no_grad()
def evaluate(
    folder: Path, weights: Sequence[tuple[str, Path]], device: torch.device, monitor: Monitor
) -> list[Scores]:
    """ASM first, then each of the named weights. Both scores are means, with a peak of 1."""
    description = read_description(folder)
    samples = read_samples(folder, "test")
    if samples.label is None:
        raise ValueError(f"{folder} has no labels to compare with")
    networks = [hologram_network(path, device) for _, path in weights]
    for _, card, _ in networks:
        for index in range(len(samples)):
            check_coverage(card, *samples.optics(index))
    names = ["asm", *(name for name, _ in weights)]
    busiest = np.argsort([-label.std((1, 2), np.float32).sum() for label in samples.label])
    shown = busiest[:: max(len(samples) // (2 * _EXAMPLES), 1)][:_EXAMPLES].tolist()
    found: dict[tuple[int, str], list[tuple[float, float]]] = defaultdict(list)
    examples: dict[tuple[int, str], list[np.ndarray]] = defaultdict(list)
    for start in range(0, len(samples), _BATCH):
        monitor(Step(start / len(samples)))
        batch = batch_of(samples, range(start, min(start + _BATCH, len(samples))), device)
        assert batch.label is not None and batch.asm is not None
        columns = [
            batch.label,
            batch.asm,
            *(network(batch.problem())[-1] for network, _, _ in networks),
        ]
        for index, fields in enumerate(zip(*columns, strict=True), start):
            pictures = [_pictures(field, description.picture) for field in fields]
            for column, part in product(range(len(columns)), pictures[0]):
                if column:
                    found[column, part].append(
                        fidelity(pictures[column][part], pictures[0][part], 1)
                    )
                if index in shown:
                    examples[column, part].append(pictures[column][part])
    return [
        Scores(names[column - 1], part, psnr_db, ssim, examples[column, part], examples[0, part])
        for (column, part), scores in found.items()
        for psnr_db, ssim in [np.mean(scores, 0).tolist()]
    ]


def _pictures(field: torch.Tensor, simulated: str | None) -> dict[str, np.ndarray]:
    """The picture that a simulated sample was made from, or else both parts of the field."""
    result = Reconstruction(with_clear_background(field))
    if simulated == "amplitude":
        return {"amplitude": ((1 - result.amplitude) / ABSORBED).clip(0, 1)}
    if simulated == "phase":
        return {"phase": result.phase.clip(0, 1)}
    return {"amplitude": result.amplitude, "phase": result.phase}
