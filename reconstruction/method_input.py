"""What every kind of input to a method provides."""

from collections.abc import Sequence
from typing import ClassVar, Protocol, Self

import numpy as np

from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.result import Focus, Monitor


class MethodInput(Protocol):
    """Raw frames in memory with their geometry, such as `Holograms` or `Shadows`."""

    mode: ClassVar[str]
    """The `mode` of the methods that take it, and the modality that presents their results."""
    noun: ClassVar[str]
    """What messages call it, such as `holograms`."""

    @staticmethod
    def default_method(frame_count: int) -> str: ...

    @property
    def frames(self) -> Sequence[np.ndarray]: ...

    @property
    def shape(self) -> tuple[int, int]:
        """The size of its result."""

    @property
    def distances_um(self) -> Sequence[float]:
        """What focusing changes: one for each frame, one for all, or none."""

    def only(self, index: int) -> Self:
        """One of its frames alone."""

    def focused_at(self, distance_um: float) -> Self:
        """With this as the first of its distances."""

    def search_focus(
        self,
        range_um: tuple[float, float] | None,
        metric: FocusMetric,
        device: str,
        monitor: Monitor,
    ) -> Focus:
        """Search on exactly this device. `autofocus` calls it, and falls back on the CPU."""
