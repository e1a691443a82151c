"""Images along time, z and channel, which are read or computed one frame at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unlensed.reconstruction.result import Monitor, Step

UNITS = {"phase": "rad", "optical_path": "nm"}


@dataclass(frozen=True)
class Series:
    read: Callable[[], Iterator[np.ndarray]]
    """Each frame as (channel, y, x): every z of the first time, then of the next."""
    channels: Sequence[str]
    size: tuple[int, int]
    pitch_um: float
    """On the sensor."""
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
    def has_scale(self) -> bool:
        """A picture from a PSF alone has none, and counts its own pixels."""
        return self.record.get("pitch_um", True) is not None

    @property
    def scene_pitch_um(self) -> float:
        """What a pixel spans at the sample or object."""
        if not self.has_scale:
            return 1.0
        return float(self.record.get("object_pitch_um") or self.pitch_um)

    def frames(self, monitor: Monitor) -> Iterator[np.ndarray]:
        for done, frame in enumerate(self.read()):
            monitor(Step(done / (self.shape[0] * self.shape[1])))
            yield frame
