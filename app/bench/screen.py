"""A light that can show any picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

import numpy as np

from unlensed.app.bench.bench import Bench


@runtime_checkable
class Screen(Protocol):
    def show_picture(self, pixels: np.ndarray | None) -> None:
        """RGB bytes in place of its target, at the same size; None for the target again."""


def has_screen(bench: Bench) -> bool:
    return bool(bench.light and bench.light.call(lambda light: isinstance(light, Screen)))


def show_on_screen(bench: Bench, pixels: np.ndarray | None) -> None:
    assert bench.light
    bench.light.call(
        lambda light: light.show_picture(pixels) if isinstance(light, Screen) else None
    )


@contextmanager
def on_screen(bench: Bench, pixels: np.ndarray) -> Iterator[None]:
    """Show a picture for a while."""
    try:
        show_on_screen(bench, pixels)
        yield
    finally:
        show_on_screen(bench, None)
