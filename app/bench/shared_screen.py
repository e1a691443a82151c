"""A light that shares the operator's own screen, and so must make way when it is not needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

from unlensed.drivers.light.protocol import Light
from unlensed.drivers.owner import Owner


@runtime_checkable
class MayShareScreen(Protocol):
    needed: bool | None
    """True while frames are taken, False while the operator is asked, and otherwise None."""

    def need(self, needed: bool | None) -> None:
        """Raises `DeviceError` if the operator has put it away while it was needed."""


@contextmanager
def needing(light: Owner[Light] | None, needed: bool) -> Iterator[None]:
    """Keep such a light on the screen for a while, or off it. Other lights are left alone."""

    def need(wanted: bool | None) -> bool | None:
        def change(light: Light) -> bool | None:
            if not isinstance(light, MayShareScreen):
                return None
            before = light.needed
            light.need(wanted)
            return before

        return light.call(change) if light else None

    before = need(needed)
    try:
        yield
    finally:
        need(before)
