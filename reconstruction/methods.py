"""The methods by name. Another package adds a `Method` by an entry point in `unlensed.methods`."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, overload

from pydantic import BaseModel

from unlensed.reconstruction.colour.holograms import ColourHolograms
from unlensed.reconstruction.fza.settings import LinearSettings, SamplerSettings, VariationSettings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.geometry import LEVEL
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.settings import (
    AsmSettings,
    CompressiveSettings,
    FocusMetric,
    IstaHoloSettings,
    MultiHeightSettings,
)
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.networks.metadata import Shipped, named_weights
from unlensed.reconstruction.result import Focus, Image, Monitor, Reconstruction, unwatched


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
    mode: str = Holograms.mode
    """From `Holograms` to a `Reconstruction` or, for `fza`, from `Shadows` to an `Image`."""
    bytes_a_pixel: int = 150
    """The memory that it needs for holograms, roughly. Frames that need too much are tiled."""
    shipped_weights: Shipped = "istaholo"
    """The network whose shipped weights it uses by default, if its settings have `weights`."""

    def weights(self, settings: BaseModel) -> Path | None:
        """Those that it would use with these settings, if it has any."""
        if "weights" not in self.settings.model_fields:
            return None
        return named_weights(dict(settings)["weights"], self.shipped_weights)


_HOLOGRAPHY = f"{__package__}.holography"


def _fza(name: str, summary: str, settings: type[BaseModel], function: str) -> Method:
    return Method(
        name,
        summary,
        settings,
        f"{__package__}.fza.methods:{function}",
        uses_stack=name != "lsgm",
        mode=Shadows.mode,
        shipped_weights="prior-ii" if name == "mldm-ii" else "prior",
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
        "mldm-ii",
        "The same, with a second prior of six channels",
        SamplerSettings,
        "mldm_ii",
    ),
)


@cache
def methods() -> dict[str, Method]:
    added = (entry.load() for entry in entry_points(group="unlensed.methods"))
    return {method.name: method for method in (*_BUILT_IN, *added)}


def method_named(name: str, takes: type[MethodInput] | None = None) -> Method:
    """The method of this name, which must be one for `takes` if that is given."""
    fitting = [each.name for each in methods().values() if not takes or each.mode == takes.mode]
    if name in fitting:
        return methods()[name]
    fault = (
        f"{name} is not for {takes.noun}"
        if takes and name in methods()
        else f"unknown method {name!r}"
    )
    raise ValueError(f"{fault}; choose from {', '.join(fitting)}")


@overload
def reconstruct(frames: Holograms, method: str | None = None, **options: Any) -> Reconstruction: ...
@overload
def reconstruct(frames: Shadows, method: str | None = None, **options: Any) -> Image: ...


@overload
def reconstruct(frames: MethodInput, method: str | None = None, **options: Any) -> Any: ...
def reconstruct(
    frames: MethodInput,
    method: str | None = None,
    *,
    device: str = "auto",
    monitor: Monitor = unwatched,
    **settings: Any,
) -> Any:
    """Run a method on the frames. A single-frame method takes the first."""
    from unlensed.reconstruction.memory import within_memory  # imports torch

    chosen = method_named(method or frames.default_method(len(frames.frames)), type(frames))
    function = resolve_name(chosen.function)
    parsed = chosen.settings(**settings)

    def solve(whole: MethodInput, monitor: Monitor) -> Any:
        return within_memory(
            lambda part, where, share: function(part, parsed, where, share),
            whole,
            chosen.bytes_a_pixel,
            device,
            monitor,
        )

    frames = frames if chosen.uses_stack else frames.only(0)
    if isinstance(frames, Holograms) and not getattr(parsed, "tilt", False):
        frames = replace(frames, tilt=LEVEL)
    if isinstance(frames, ColourHolograms):
        from unlensed.reconstruction.colour.solving import in_colour  # imports torch

        return in_colour(frames, solve, monitor)
    return solve(frames, monitor)


def autofocus(
    frames: MethodInput,
    range_um: tuple[float, float] | None = None,
    *,
    metric: FocusMetric = "rings",
    device: str = "auto",
    monitor: Monitor = unwatched,
) -> Focus:
    """The first hologram's distance from its sample, or an object's from the zone plates."""
    from unlensed.reconstruction.memory import on_gpu_or_cpu  # imports torch

    def search(where: object) -> Focus:
        return frames.search_focus(range_um, metric, str(where), monitor)

    focus, advice = on_gpu_or_cpu(search, device)
    return replace(focus, advice=(*focus.advice, *(f"Autofocus: {line}" for line in advice)))
