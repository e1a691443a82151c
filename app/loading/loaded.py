"""Frames that are ready for a method, and what both kinds of loading refuse."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.result import Focus

_Frames = TypeVar("_Frames", Holograms, Shadows)


@dataclass(frozen=True)
class Loaded(Generic[_Frames]):
    frames: _Frames
    located: str
    """Where the distance came from: `given`, `stored`, `autofocus` or `unknown`."""
    advice: tuple[str, ...] = ()


def refuse(frames: str, /, **options: object) -> None:
    """Any of these options that was given."""
    for key, value in options.items():
        if value not in (None, ()):
            raise ValueError(f"--{key.replace('_', '-')} does not apply to {frames}")


def found_um(focus: Focus) -> float:
    if focus.distance_um is None:
        raise ValueError(f"autofocus failed: {focus.reason}; give --distance or another --range")
    return focus.distance_um
