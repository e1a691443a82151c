"""The doubling time of something that grows exponentially."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_LEAST_POINTS, _MOST_CORRELATION = 3, 0.85


@dataclass(frozen=True)
class Doubling:
    time: float
    """In the unit of the times."""
    uncertainty: float
    """Half of its 95 % confidence interval."""
    start: float
    """The fitted value at time 0."""

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.asarray(self.start * 2 ** (times / self.time))


def doubling(times: Sequence[float], values: Sequence[float]) -> Doubling | None:
    """From a line through the logarithms of the positive values. None if they may not be growing.

    Neighbouring points share their errors, so the interval is widened by the correlation of
    successive residuals.
    """
    from scipy.special import stdtrit  # slow to import

    usable = np.greater(values, 0)
    x, y = np.asarray(times, float)[usable], np.log2(np.asarray(values, float)[usable])
    if len(x) < _LEAST_POINTS or not np.ptp(x) or not np.ptp(y):
        return None
    rate, start = np.polyfit(x, y, 1)
    misses = y - start - rate * x
    squares = float(misses @ misses)
    correlation = misses[1:] @ misses[:-1] / (squares or 1)
    correlation += (2 + 4 * correlation) / len(x)  # the fit has taken some of it up
    correlation = min(max(correlation, 0), _MOST_CORRELATION)
    variance = squares / (len(x) - 2) / (len(x) * x.var()) * (1 + correlation) / (1 - correlation)
    doubt = stdtrit(len(x) - 2, 0.975) * math.sqrt(variance)
    if rate <= doubt:
        return None
    return Doubling(float(1 / rate), float(doubt / rate**2), float(2**start))
