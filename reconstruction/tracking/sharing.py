"""Sharing frames among the cores, which suits many small operations better than sharing each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")
_MOST_THREADS = 4  # more would only wait for Python's lock


def map_on_cores(work: Callable[[_Item], _Value], items: Iterable[_Item]) -> Iterator[_Value]:
    """As `map`. Items are taken on the caller's thread, and only a few ahead."""
    cores = torch.get_num_threads()
    if (threads := min(cores, _MOST_THREADS)) == 1:
        yield from map(work, items)
        return
    waiting = deque[Future[_Value]]()
    try:
        with ThreadPoolExecutor(threads, "tracking", _use_cores, (cores // threads,)) as pool:
            for item in items:
                waiting.append(pool.submit(work, item))
                if len(waiting) > threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    finally:
        torch.set_num_threads(cores)  # or threads that begin later would take the workers' number


def _use_cores(count: int) -> None:
    """For this thread. torch gives a thread its number at first use, so that comes first."""
    torch.get_num_threads()
    torch.set_num_threads(count)
