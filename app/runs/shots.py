"""One exposure of a plan, and the named axes that place it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from unlensed.drivers.light.protocol import Colour

TIME, POSITION, HEIGHT, CHANNEL = "time", "position", "height", "channel"

Light = Literal[Colour, "black"]
"""What an exposure is lit with, if not as usual. Black is the light off."""
Index = Mapping[str, int]
"""A place on named axes, each from 0."""


@dataclass(frozen=True)
class Shot:
    """One exposure: its place in the run, and how the bench stands for it."""

    index: Index = field(default_factory=dict)
    """From the slowest axis to the fastest."""
    z_um: float | None = None
    """Where to move the stage, or None to leave it."""
    mask: int | None = None
    """Which of the setup's masks is in place, if they are changed."""
    light: Light | None = None
    z_measured_um: float | None = None
    """Where the stage was, once it is taken, if that can be trusted."""

    def begins(self, axis: str) -> bool:
        """Whether it is the first at its point of this axis."""
        axes = list(self.index)
        return not any(self.index[faster] for faster in axes[axes.index(axis) + 1 :])
