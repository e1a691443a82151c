"""How far to take a fit's Gauss-Newton steps, each of which holds the picture still."""

from collections.abc import Sequence

import numpy as np

RELAXATION = 1.7
"""The picture absorbs about half of each error, so each step goes further than it seems."""
_OVERSHOT, _AFTERWARDS = 0.5, 0.65  # a step that undoes this share of the last shortens the rest


class Relaxed:
    """Lengthens steps, but less once they overshoot, as a smooth picture absorbs little."""

    def __init__(self, factors: float | Sequence[float] = RELAXATION) -> None:
        self._factors, self._last = np.array(factors), np.zeros(())

    def __call__(self, steps: np.ndarray) -> np.ndarray:
        overshot = steps * self._last < -_OVERSHOT * self._last**2
        self._factors, self._last = self._factors * np.where(overshot, _AFTERWARDS, 1), steps
        return np.asarray(self._factors * steps)
