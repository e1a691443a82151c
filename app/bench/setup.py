"""What a modality adds to a bench."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from unlensed.app.bench.references import ReferenceKind
from unlensed.app.common.registry import DEFAULT_MODALITY, load_modality, modality_paths
from unlensed.resources.settings import Settings

if TYPE_CHECKING:
    from unlensed.app.bench.bench import Bench


class Setup(Settings):
    """A modality's table in the profile, and what follows from it for recording.

    This base is the bench with no such table: a sample that a stage may move to several heights.
    """

    modality: ClassVar[str] = DEFAULT_MODALITY
    """Also the name of its table."""
    run_kind: ClassVar[str] = "a run"
    """What messages call a run of such a bench."""
    has_heights: ClassVar[bool] = True
    """Whether the stage sets the distance that is focused on."""
    has_colours: ClassVar[bool] = False
    """Whether it can be recorded in red, green and blue light in turn."""
    references: ClassVar[tuple[ReferenceKind, ...]] = ("dark", "background")
    unused_optics: ClassVar[tuple[str, ...]] = ()
    """The keys of [optics] that the set-up dialog need not ask for."""
    title: ClassVar[str] = ""
    offer: ClassVar[str] = "This is such a bench"
    """Its page in that dialog, and the box to tick there."""

    @property
    def mask_phases_deg(self) -> tuple[float, ...]:
        """The masks that the operator changes between exposures, if any."""
        return ()

    @property
    def axes(self) -> Mapping[str, Sequence[str]]:
        """Further axes to shoot at each height, each with the labels of its points."""
        return {}

    @property
    def files(self) -> Mapping[str, Path]:
        """Those that a run keeps a copy of, by their names in the run."""
        return {}

    def implied_optics(self) -> dict[str, float]:
        """Values for the fields that [optics] may leave out."""
        return {}

    def object_distance_um(self) -> float | None:
        """The distance to focus on, if the stage does not set it."""
        return None

    def reference_for(self, kind: ReferenceKind) -> ReferenceKind:
        """The kind of frame that is taken when the user asks for this one."""
        return kind

    def prepare_run(self, bench: Bench, cancel: threading.Event) -> None:
        """Take the references that need no operator, once a new run's plan has been checked."""

    def takes_black_frames(self, bench: Bench) -> bool:
        """Whether a run also exposes each mask with the light off."""
        return False

    def posed(self, bench: Bench, index: Mapping[str, int]) -> AbstractContextManager[object]:
        """Hold the bench at this point of `axes`, for one exposure."""
        return nullcontext()


def setup_names() -> list[str]:
    """The modalities that have a table."""
    return [name for name in modality_paths() if name != DEFAULT_MODALITY]


def setup_models() -> dict[str, type[Setup]]:
    return {name: load_modality(name).setup for name in setup_names()}
