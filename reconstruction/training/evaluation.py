"""Scores on the test part of a data set: against its labels, and against its holograms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.holography.background import with_clear_background
from unlensed.reconstruction.metrics import fidelity
from unlensed.reconstruction.networks.coverage import check_coverage
from unlensed.reconstruction.networks.problem import HologramNetwork, clear_field
from unlensed.reconstruction.networks.weights import hologram_network
from unlensed.reconstruction.phase import remove_tilt, unwrap
from unlensed.reconstruction.result import Monitor, Reconstruction, Step
from unlensed.reconstruction.training.batch import Batch, middle, transfers
from unlensed.reconstruction.training.dataset import Samples, read_description, read_samples
from unlensed.reconstruction.training.simulated_sets import ABSORBED
from unlensed.reconstruction.training.stored import batch_of

_BATCH, _EXAMPLES = 4, 3
_LEAST_PHASE = 0.1  # where a label has less, it is background


@dataclass(frozen=True)
class Scores:
    """Of one method, on one part of the field."""

    method: str
    part: str
    psnr_db: float
    ssim: float
    examples: list[np.ndarray]
    truths: list[np.ndarray]


@dataclass(frozen=True)
class Evaluation:
    """Each list runs over `methods`."""

    methods: list[str]
    misfits: list[float]
    """What is left unexplained of the held-out holograms, as a share of their fringes."""
    other_height: bool
    """Whether those are of another height, or else the very frames that the network was given."""
    path_shares: list[float]
    """The integral of the optical path over the labels'. Empty if they have none to speak of."""
    parts: dict[str, list[Scores]]


@torch.no_grad()
def evaluate(
    folder: Path, weights: Sequence[tuple[str, Path]], device: torch.device, monitor: Monitor
) -> Evaluation:
    """ASM first, then each of the named weights. PSNR and SSIM are means, with a peak of 1."""
    description, samples = read_description(folder), read_samples(folder, "test")
    networks = [hologram_network(path, device) for _, path in weights]
    for _, metadata, _ in networks:
        for index in range(len(samples)):
            check_coverage(metadata, *samples.optics(index))
    names = ["asm", *(name for name, _ in weights)]
    squares = np.zeros((len(names), 2))
    labelled = _LabelScores(samples, names, description.picture)
    for start in range(0, len(samples), _BATCH):
        monitor(Step(start / len(samples)))
        picks = range(start, min(start + _BATCH, len(samples)))
        batch = batch_of(samples, picks, device)
        fields = [_field(each, batch) for each in (None, *(each for each, _, _ in networks))]
        squares += [_squares(field, batch, samples, picks) for field in fields]
        assert batch.asm is not None
        wanted = middle(batch.transfers.shape, batch.asm.shape)
        if batch.label is not None:
            columns = batch.label, batch.asm, *(field[..., *wanted] for field in fields[1:])
            for index, *of_one in zip(picks, *columns, strict=True):
                labelled.add(index, of_one)
    misfits = np.sqrt(squares[:, 0] / squares[:, 1]).tolist()
    return Evaluation(names, misfits, samples.held_out is not None, *labelled.totals())


def _field(network: HologramNetwork | None, batch: Batch) -> Tensor:
    """On the whole grid, as light from around a patch reaches its hologram. None is ASM."""
    problem = batch.problem()
    if network is None:
        return problem.start()
    if network.uses_optics:
        field: Tensor = network(replace(problem, wanted=(slice(None), slice(None))))[-1]
        return field
    field = clear_field(batch.amplitudes).repeat(
        len(batch.amplitudes), 1, *batch.transfers.shape[-2:]
    )
    field[..., *problem.wanted] = network(problem)[-1]
    return field


def _squares(field: Tensor, batch: Batch, samples: Samples, picks: range) -> list[float]:
    """Of the misfit under the patches, and of the fringes there."""
    assert batch.asm is not None
    inner = middle(batch.amplitudes.shape, batch.asm.shape)
    measured = batch.amplitudes[..., *inner]
    if samples.held_out is not None and samples.held_out_um is not None:
        measured = torch.from_numpy(samples.held_out[list(picks)]).to(field)[:, None]
        others = ((samples.optics(k)[0], [float(samples.held_out_um[k])]) for k in picks)
        side, sensor = field.shape[-1], samples.amplitude.shape[1:]
        responses = [transfers(each, side, field.device, sensor) for each in others]
        batch = replace(batch, transfers=torch.stack(responses))
    misfit = batch.waves(field)[..., *inner].abs() - measured
    return [float(each.var((2, 3)).sum()) + 1e-12 for each in (misfit, measured)]


class _LabelScores:
    def __init__(self, samples: Samples, names: list[str], simulated: str | None) -> None:
        self._names, self._simulated = names, simulated
        labels = () if samples.label is None else samples.label
        busiest = np.argsort([-label.std((1, 2), np.float32).sum() for label in labels])
        self._shown = busiest[:: max(len(samples) // (2 * _EXAMPLES), 1)][:_EXAMPLES].tolist()
        self._fidelities: dict[str, list[list[tuple[float, float]]]] = {}
        self._examples: dict[str, list[list[np.ndarray]]] = {}
        self._paths = np.zeros(1 + len(names))

    def add(self, index: int, fields: list[Tensor]) -> None:
        """The label, and then each method's field."""
        results = [Reconstruction(with_clear_background(field)) for field in fields]
        pictures = [_pictures(result, self._simulated) for result in results]
        for part in pictures[0]:
            truth, *found = (each[part] for each in pictures)
            self._fidelities.setdefault(part, []).append([fidelity(x, truth, 1) for x in found])
            if index in self._shown:
                self._examples.setdefault(part, []).append([truth, *found])
        if "phase" in pictures[0]:
            phases = [remove_tilt(unwrap(result.phase)) for result in results]
            self._paths += [phase[phases[0] > _LEAST_PHASE].sum() for phase in phases]

    def totals(self) -> tuple[list[float], dict[str, list[Scores]]]:
        parts = {}
        for part, fidelities in self._fidelities.items():
            truths, *examples = map(list, zip(*self._examples[part], strict=True))
            means = np.mean(fidelities, 0).tolist()
            parts[part] = [
                Scores(name, part, psnr_db, ssim, shown, truths)
                for name, (psnr_db, ssim), shown in zip(self._names, means, examples, strict=True)
            ]
        return (self._paths[1:] / self._paths[0]).tolist() if self._paths[0] else [], parts


def _pictures(result: Reconstruction, simulated: str | None) -> dict[str, np.ndarray]:
    """The picture that a simulated sample was made from, or else both parts of the field."""
    if simulated == "amplitude":
        return {"amplitude": ((1 - result.amplitude) / ABSORBED).clip(0, 1)}
    if simulated == "phase":
        return {"phase": result.phase.clip(0, 1)}
    return {"amplitude": result.amplitude, "phase": result.phase}
