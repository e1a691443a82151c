"""Images along time, z and channel, which are read or computed one frame at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unlensed.app.common.channels import Channel, Grid
from unlensed.reconstruction.result import Monitor, Step


@dataclass(frozen=True)
class Series:
    read: Callable[[], Iterator[np.ndarray]]
    """Each frame as (channel, y, x): every z of the first time, then of the next."""
    channels: Sequence[Channel]
    size: tuple[int, int]
    grid: Grid
    dtype: np.dtype = field(default_factory=lambda: np.dtype(np.float32))
    z_um: Sequence[float] = ()
    times_s: Sequence[float] = (0.0,)
    record: dict[str, Any] = field(default_factory=dict)
    """Where it came from."""
    z_by_time_um: Sequence[Sequence[float]] = ()
    """Each time point's own. `z_um` is the first one's, and empty if any is unknown."""
    depths: int = 1
    """How many heights there are, if their z is unknown."""
    left_out: Sequence[str] = ()
    """What the user should know of the time points that it lacks."""
    references: Mapping[Any, Callable[[], np.ndarray]] = field(default_factory=dict)
    """Readers of the dark and background frames that go with raw frames, by their kind."""

    @property
    def shape(self) -> tuple[int, int, int, int, int]:
        return len(self.times_s), len(self.z_um) or self.depths, len(self.channels), *self.size

    @property
    def z_step_um(self) -> float | None:
        """If the heights are even, to within what a stage can do."""
        steps = np.abs(np.diff(self.z_um))
        return (
            round(float(steps.mean()), 6)
            if len(steps) and steps.min() > 0.9 * steps.max()
            else None
        )

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    def frames(self, monitor: Monitor) -> Iterator[np.ndarray]:
        for done, frame in enumerate(self.read()):
            monitor(Step(done / (self.shape[0] * self.shape[1])))
            yield frame
