"""All that differs between kinds of imaging, in one place for each.

The rest of the program looks a `Modality` up once, and never asks which one it has.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.setup import Setup
from unlensed.app.common.registry import DEFAULT_MODALITY, load_modality, modality_paths
from unlensed.app.common.result import Result
from unlensed.app.common.series import Series
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.display import Display
from unlensed.app.modalities.given import Given
from unlensed.app.modalities.loaded import Data, Loaded
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.app.modalities.records import Records
from unlensed.app.runs.plan import Plan
from unlensed.app.runs.shots import CHANNEL, HEIGHT
from unlensed.reconstruction.methods import Method, method_named, methods
from unlensed.reconstruction.result import Monitor


def _as_loaded(loaded: Loaded[Data], given: Given, monitor: Monitor) -> Loaded[Data]:
    return loaded


@dataclass(frozen=True, kw_only=True)
class Modality(Generic[Data]):
    """How to record, load, focus and present one kind of frames."""

    data: type[Data]
    """What its methods take. It names their `mode`, and the default one."""
    setup: type[Setup]
    """Its part of a bench. It gives the modality its name."""
    load: Callable[[Stack, Given, bool], Loaded[Data]]
    """Read a stack from any source. The flag says whether the method takes all its frames."""
    result: Callable[[Data, Any, Extras, Monitor], Result]
    """From what a method gave to what is saved."""
    together: tuple[str, ...] = (HEIGHT, CHANNEL)
    """The axes whose frames go into one result."""
    frames_stand_alone: bool = False
    """Whether each frame of a stack has a distance of its own, and can be reconstructed alone."""
    frame_count: Callable[[Stack, Given], int] = lambda stack, given: len(stack.images)
    """How many frames a stack gives a method, which decides the default one."""
    check_plan: Callable[[Plan, Bench], None] = lambda plan, bench: None
    """Raise `ValueError` for a plan that it cannot record."""
    claims: Callable[[Given], bool] = lambda given: False
    """Whether these options mark files as its own, if no method is named."""
    locate: Callable[[Loaded[Data], Given, Monitor], Loaded[Data]] = _as_loaded
    """Find the distance, where that is needed."""
    check_extras: Callable[[Data, Recipe], None] | None = None
    """Raise `ValueError` for `Extras` that will not fit the result. None if it takes none."""
    sweep: Callable[[Series, Sequence[float]], Series] | None = None
    """Refocus a saved result by these offsets, if its results can be."""
    records: Records[Data] = field(default_factory=Records)
    display: Display[Data] = field(default_factory=Display)

    @property
    def name(self) -> str:
        return self.setup.modality

    def method(self, name: str | None, frame_count: int = 1) -> Method:
        """One of its methods: by default the one for so many frames."""
        return method_named(name or self.data.default_method(frame_count), self.data)

    def methods(self) -> list[Method]:
        return [each for each in methods().values() if each.mode == self.data.mode]


def modality_named(name: str) -> Modality[Any]:
    modality: Modality[Any] = load_modality(name)
    return modality


def modalities() -> list[Modality[Any]]:
    """All that are installed, the default first."""
    return [modality_named(name) for name in modality_paths()]


def modality_for(frames: Frames | None, given: Given, method: str | None = None) -> Modality[Any]:
    """The modality of the frames' bench, or else of the method, or else of the options given."""
    if frames and frames.profile:
        return modality_named(frames.profile.setup.modality)
    if method:
        return modality_named(method_named(method).mode)
    claiming = (each for each in modalities() if each.claims(given))
    return next(claiming, modality_named(DEFAULT_MODALITY))
