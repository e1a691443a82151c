"""Placing a peak between its samples."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

_Values = TypeVar("_Values", np.ndarray, "Tensor")


def vertex_steps(before: _Values, at: _Values, after: _Values) -> _Values:
    """Where the parabola through three evenly spaced values is highest: within a step of `at`."""
    bend = (2 * at - before - after).clip(1e-20)
    steps: _Values = ((after - before) / (2 * bend)).clip(-1, 1)
    return steps
