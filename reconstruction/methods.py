"""The methods by name. Another package adds a `Method` by an entry point in `unlensed.methods`."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.settings import (
    AsmSettings,
    CompressiveSettings,
    IstaHoloSettings,
    MultiHeightSettings,
)
from unlensed.reconstruction.result import Monitor, Reconstruction, unwatched


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    settings: type[BaseModel]
    """Must import without torch."""
    function: str
    """`module:name` of `f(holograms, settings, device, monitor) -> Reconstruction`."""
    uses_stack: bool = False


_HOLOGRAPHY = f"{__package__}.holography"
_BUILT_IN = (
    Method("asm", "Instant, with a twin image", AsmSettings, f"{_HOLOGRAPHY}.asm:run"),
    Method(
        "multi-height",
        "Twin-free amplitude and phase from a stack",
        MultiHeightSettings,
        f"{_HOLOGRAPHY}.retrieval:multi_height",
        uses_stack=True,
    ),
    Method(
        "compressive",
        "Suppresses the twin image of a single frame",
        CompressiveSettings,
        f"{_HOLOGRAPHY}.retrieval:compressive",
    ),
    Method(
        "istaholo",
        "A trained network: twin-free and fast, from one frame or a stack",
        IstaHoloSettings,
        f"{_HOLOGRAPHY}.istaholo:run",
        uses_stack=True,
    ),
)


@cache
def methods() -> dict[str, Method]:
    added = (entry.load() for entry in entry_points(group="unlensed.methods"))
    return {method.name: method for method in (*_BUILT_IN, *added)}


def method_named(name: str | None, frame_count: int = 1) -> Method:
    """Without a name, the default for so many frames."""
    name = name or ("multi-height" if frame_count > 1 else "asm")
    if name not in methods():
        raise ValueError(f"unknown method {name!r}; choose from {', '.join(methods())}")
    return methods()[name]


def reconstruct(
    holograms: Holograms,
    method: str | None = None,
    *,
    device: str = "auto",
    monitor: Monitor = unwatched,
    **settings: Any,
) -> Reconstruction:
    """Single-frame methods take the first frame."""
    from unlensed.reconstruction.compute import choose_device

    chosen = method_named(method, len(holograms.frames))
    result: Reconstruction = resolve_name(chosen.function)(
        holograms if chosen.uses_stack else holograms.only(0),
        chosen.settings(**settings),
        choose_device(device),
        monitor,
    )
    return result
