"""Sharing NumPy's work among the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

_Part = TypeVar("_Part")
_MOST_THREADS = 4  # more only wait for the interpreter's lock


def for_each(work: Callable[[_Part], object], parts: Sequence[_Part]) -> None:
    """On as many threads as OpenCV takes."""
    with ThreadPoolExecutor(max(min(cv2.getNumThreads(), _MOST_THREADS), 1)) as pool:
        list((pool.map if len(parts) > 1 else map)(work, parts))
