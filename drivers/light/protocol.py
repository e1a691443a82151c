"""What a light driver provides."""

from typing import Protocol


class Light(Protocol):
    """Used from one thread only. Opening a light does not switch it."""

    def is_on(self) -> bool: ...

    def switch(self, on: bool) -> None:
        """Returns once the source reports the new state."""

    def set_level(self, level: float) -> None:
        """In the source's own unit."""

    def close(self) -> None: ...
