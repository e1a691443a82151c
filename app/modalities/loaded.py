"""Frames that are ready for a method, and what loading refuses."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from unlensed.app.frames.stack import Stack
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.result import Focus

Data = TypeVar("Data", bound=MethodInput)


@dataclass(frozen=True)
class Loaded(Generic[Data]):
    frames: Data
    located: Literal["given", "stored", "autofocus", "unknown"]
    """Where the distance came from."""
    advice: tuple[str, ...] = ()


def refuse(frames: str, /, **options: object) -> None:
    """Raise if any of these options was given, as it does not apply to such frames."""
    for key, value in options.items():
        if value not in (None, ()):
            raise ValueError(f"--{key.replace('_', '-')} does not apply to {frames}")


def check_is_raw(stack: Stack) -> None:
    if stack.is_result:
        raise ValueError(f"{stack.name} holds a reconstruction, not raw frames")


def found_um(focus: Focus) -> float:
    if focus.distance_um is None:
        raise ValueError(f"autofocus failed: {focus.reason}; give --distance or another --range")
    return focus.distance_um


def range_around(distance_um: float) -> tuple[float, float]:
    """Where to look when the distance is roughly known."""
    return distance_um / 1.5, distance_um * 1.5
