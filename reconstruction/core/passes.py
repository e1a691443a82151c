"""Passes over the lines of an image, each shared in blocks among the cores."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import lru_cache
from queue import Empty, Queue

import numpy as np

LINES_A_STEP = 16  # a cache line of float32, so that no two threads write to one


class Pass:
    """`count` lines of work. Each thread has a scratch array, (plane, line of a block, pixel)."""

    def __init__(
        self, work: Callable[[slice, np.ndarray], None], count: int, scratches: list[np.ndarray]
    ) -> None:
        self._work, self.scratches = work, scratches
        self._blocks: Queue[slice] = Queue()
        # Equal blocks, as many for each thread, or a small image would keep one of them waiting.
        threads, most = len(scratches), scratches[0].shape[1]
        blocks = threads * math.ceil(count / (threads * most))
        size = min(LINES_A_STEP * math.ceil(count / (blocks * LINES_A_STEP)), most)
        for start in range(0, count, size):
            self._blocks.put(slice(start, min(start + size, count)))

    def finish(self, thread: int) -> None:
        """Take blocks while there are any, then wait for those that other threads took."""
        with suppress(Empty):
            while True:
                lines = self._blocks.get_nowait()
                try:
                    self._work(lines, self.scratches[thread][:, : lines.stop - lines.start])
                finally:
                    self._blocks.task_done()
        self._blocks.join()


def run_in_turn(*passes: Pass) -> None:
    def run(thread: int) -> None:
        for each in passes:
            each.finish(thread)

    count = len(passes[0].scratches)
    if count == 1:
        return run(0)
    runs = [worker.submit(run, index) for index, worker in enumerate(_workers(count, os.getpid()))]
    try:
        for each in runs:
            each.result()
    finally:
        wait(runs)


@lru_cache(maxsize=8)
def _workers(count: int, pid: int) -> list[ThreadPoolExecutor]:
    """For one process, as threads do not survive a fork."""
    return [ThreadPoolExecutor(1, "filter", _keep_apart, (index, count)) for index in range(count)]


def _keep_apart(index: int, count: int) -> None:
    """Linux often wakes a thread on its waker's core, and takes milliseconds to move it off."""
    with suppress(AttributeError, OSError):  # other systems, or more threads than cores
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[index::count])
