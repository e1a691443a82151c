"""The methods by name. Another package adds a `Method` by an entry point in `unlensed.methods`."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, overload

from pydantic import BaseModel

from unlensed.reconstruction.fza.settings import LinearSettings, SamplerSettings, VariationSettings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.settings import (
    AsmSettings,
    CompressiveSettings,
    FocusMetric,
    IstaHoloSettings,
    MultiHeightSettings,
)
from unlensed.reconstruction.networks.card import named_weights
from unlensed.reconstruction.result import Focus, Image, Monitor, Reconstruction, unwatched

Mode = Literal["holography", "fza"]


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    settings: type[BaseModel]
    """Must import without torch."""
    function: str
    """`module:name` of `f(frames, settings, device, monitor)`."""
    uses_stack: bool = False
    """Whether it takes every height or phase, or only the first."""
    mode: Mode = "holography"
    """From `Holograms` to a `Reconstruction` or, for `fza`, from `Shadows` to an `Image`."""
    bytes_a_pixel: int = 150
    """The memory that it needs for holograms, roughly. Frames that need too much are tiled."""

    def weights(self, settings: BaseModel) -> Path | None:
        """Those that it would use with these settings, if it has any."""
        if "weights" not in self.settings.model_fields:
            return None
        return named_weights(
            dict(settings)["weights"], "prior" if self.mode == "fza" else "istaholo"
        )


_HOLOGRAPHY = f"{__package__}.holography"


def _fza(name: str, summary: str, settings: type[BaseModel], function: str) -> Method:
    return Method(
        name, summary, settings, f"{__package__}.fza.methods:{function}", name != "lsgm", "fza"
    )


_BUILT_IN = (
    Method(
        "asm", "Instant, with a twin image", AsmSettings, f"{_HOLOGRAPHY}.asm:run", bytes_a_pixel=30
    ),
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
    _fza("bp", "Linear, and fast enough for the live view", LinearSettings, "bp"),
    _fza("cs", "Total variation on each colour", VariationSettings, "cs"),
    _fza("admm", "Total variation across the colours", VariationSettings, "colour_admm"),
    _fza("lsgm", "A learned prior, from the first phase alone", SamplerSettings, "lsgm"),
    _fza("mldm-i", "A learned prior, from all phases", SamplerSettings, "mldm_i"),
    _fza(
        "mldm-ii", "The same, with a copy of the picture for each phase", SamplerSettings, "mldm_ii"
    ),
)


@cache
def methods() -> dict[str, Method]:
    added = (entry.load() for entry in entry_points(group="unlensed.methods"))
    return {method.name: method for method in (*_BUILT_IN, *added)}


def method_named(name: str | None, frame_count: int = 1, mode: Mode | None = None) -> Method:
    """Without a name, the default for so many frames of this mode."""
    name = name or ("admm" if mode == "fza" else "multi-height" if frame_count > 1 else "asm")
    fitting = [each.name for each in methods().values() if mode in (None, each.mode)]
    if name not in fitting:
        frames = "FZA frames" if mode == "fza" else "holograms"
        fault = f"{name} is not for {frames}" if name in methods() else f"unknown method {name!r}"
        raise ValueError(f"{fault}; choose from {', '.join(fitting)}")
    return methods()[name]


def mode_of(frames: Holograms | Shadows) -> Mode:
    return "fza" if isinstance(frames, Shadows) else "holography"


@overload
def reconstruct(frames: Holograms, method: str | None = None, **options: Any) -> Reconstruction: ...
@overload
def reconstruct(frames: Shadows, method: str | None = None, **options: Any) -> Image: ...


def reconstruct(
    frames: Holograms | Shadows,
    method: str | None = None,
    *,
    device: str = "auto",
    monitor: Monitor = unwatched,
    **settings: Any,
) -> Reconstruction | Image:
    """Single-frame methods take the first frame."""
    from unlensed.reconstruction.memory import within_memory  # imports torch

    chosen = method_named(method, len(frames.frames), mode_of(frames))
    function = resolve_name(chosen.function)
    parsed = chosen.settings(**settings)
    return within_memory(
        lambda part, where, share: function(part, parsed, where, share),
        frames if chosen.uses_stack else frames.only(0),
        chosen.bytes_a_pixel,
        device,
        monitor,
    )


def autofocus(
    frames: Holograms | Shadows,
    range_um: tuple[float, float] | None = None,
    *,
    metric: FocusMetric = "rings",
    device: str = "auto",
    monitor: Monitor = unwatched,
) -> Focus:
    """The first hologram's distance from its sample, or an object's from the zone plates."""
    from unlensed.reconstruction.fza import focus as by_shadows
    from unlensed.reconstruction.holography import focus as by_fringes
    from unlensed.reconstruction.memory import on_gpu_or_cpu

    def search(where: object) -> Focus:
        name = str(where)
        if isinstance(frames, Shadows):
            return by_shadows.autofocus(frames, range_um, device=name, monitor=monitor)
        return by_fringes.autofocus(frames, range_um, metric=metric, device=name, monitor=monitor)

    focus, advice = on_gpu_or_cpu(search, device)
    return replace(focus, advice=(*focus.advice, *(f"Autofocus: {line}" for line in advice)))
