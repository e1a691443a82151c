"""What a light driver provides."""

from typing import Literal, Protocol, get_args, runtime_checkable

Colour = Literal["red", "green", "blue"]
Pattern = Literal["white", Colour, "point"]
COLOURS: tuple[Colour, ...] = get_args(Colour)
PATTERNS: tuple[Pattern, ...] = get_args(Pattern)


class Light(Protocol):
    """Used from one thread only. Opening a light does not switch it."""

    def is_on(self) -> bool: ...

    def switch(self, on: bool) -> None:
        """Returns once the source reports the new state."""

    def set_level(self, level: float) -> None:
        """In the source's own unit."""

    def close(self) -> None: ...


@runtime_checkable
class HasPatterns(Protocol):
    """A light that can also give one colour, or a point. `white` is its usual state."""

    @property
    def patterns(self) -> tuple[Pattern, ...]: ...

    def show(self, pattern: Pattern) -> None:
        """Returns once it can be seen, if the light is on."""
