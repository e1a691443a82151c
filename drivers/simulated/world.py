"""What the simulated devices of one bench share: the truth that a real bench holds by itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from unlensed.drivers.device import Surroundings
from unlensed.drivers.light.protocol import Pattern


def now_s() -> float:
    """The time by which live samples change, and that their frames are stamped with."""
    return time.time()


@dataclass
class World:
    """Stages, lights and the bench write to it, and simulated cameras read it."""

    true_z_um: Callable[[], float] = lambda: 0.0
    brightness: float = 1.0
    pattern: Pattern = "white"
    target: np.ndarray | None = None
    """The picture that a display shows."""
    mask_phase_deg: float = 0.0
    """Of the plate that the operator was last asked to put in."""
    sample_in: bool = True
    """False while the operator is taken to hold it out of the light."""
    began_s: float = field(default_factory=lambda: now_s())
    """When the sample was put on the stage."""

    def age_s(self) -> float:
        return max(now_s() - self.began_s, 0)


_worlds: WeakKeyDictionary[Surroundings, World] = WeakKeyDictionary()


def world_of(surroundings: Surroundings) -> World:
    """The world of the devices that were built with these surroundings."""
    return _worlds.setdefault(surroundings, World())
