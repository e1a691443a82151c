"""Simulating batches in other processes, so that a GPU does not wait for them."""

from collections.abc import Callable, Iterable
from multiprocessing import current_process
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

BatchLoss = Callable[[nn.Module, torch.device], Tensor]
"""A network's loss on one batch."""
_MOST_PROCESSES = 16


@runtime_checkable
class SimulatedOnHost(Protocol):
    """Training data whose batches cost the CPU more than they cost a GPU."""

    def simulated(self, count: int, rng: Generator) -> BatchLoss:
        """It must pickle."""


def step_rng(seed: int, step: int) -> Generator:
    """A step's batch follows from this alone, whichever process makes it and whenever."""
    return np.random.default_rng((seed, step))


def spare_processes(device: torch.device) -> int:
    """Training on the CPU needs every core itself, and the window's worker may start none."""
    if device.type == "cpu" or current_process().daemon:
        return 0
    return min(torch.get_num_threads() - 1, _MOST_PROCESSES)


def simulated_ahead(
    data: SimulatedOnHost, count: int, seed: int, steps: range, processes: int
) -> Iterable[BatchLoss]:
    batches = _Batches(data, count, seed)
    return DataLoader(batches, batch_size=None, sampler=steps, num_workers=processes)


class _Batches(Dataset[BatchLoss]):
    def __init__(self, data: SimulatedOnHost, count: int, seed: int) -> None:
        self._data, self._count, self._seed = data, count, seed

    def __getitem__(self, step: int) -> BatchLoss:
        return self._data.simulated(self._count, step_rng(self._seed, step))
