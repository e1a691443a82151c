"""What the benchmarks share."""

import time
from collections.abc import Callable

import numpy as np

WAVELENGTH_UM, PITCH_UM, DISTANCE_UM = 0.532, 1.34, 800.0


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warm_seconds(work: Callable[[], object]) -> float:
    """The median of a second's runs after a first, or that first if it takes over 3 s."""
    if (first := seconds(work)) > 3:
        return first
    times = [seconds(work)]
    while len(times) < 25 and sum(times) + times[-1] < 1:
        times.append(seconds(work))
    return float(np.median(times))


def in_alternation(rounds: int, *works: Callable[[], object]) -> list[float]:
    """Each one's median time, after a round to warm up. Taking turns shares any noise fairly."""
    times = [[time.sleep(0.02) or seconds(work) for work in works] for _ in range(rounds + 1)]
    return np.median(times[1:], axis=0).tolist()
