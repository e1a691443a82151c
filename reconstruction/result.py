"""What a method gives back, while it runs and at its end."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Reconstruction:
    planes: Tensor
    """The real and imaginary parts of the field at the sample, on the device.

    (2, y, x), or (2, colour, y, x).
    """
    report: dict[str, Any] = field(default_factory=dict)
    """What the method found or corrected, as plain data."""
    advice: tuple[str, ...] = ()
    """What the user should know about this result."""
    in_intensity: bool = False
    """Whether it scales with the light's intensity, as ASM's does, rather than its amplitude."""
    reliable: bool = True
    """Whether its phase and amplitude can be measured on. If not, `advice` says why."""
    pitch_um: float | None = None
    """Of its pixels, as the sample sees them. None if that is the sensor's pitch."""
    origin_um: tuple[float, float] = (0.0, 0.0)
    """Where its first pixel's centre lies (down, right) of the sensor's, as the sample sees it."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.planes.shape[-2], self.planes.shape[-1]

    def finer_than(self, pitch_um: float, factor: int) -> Reconstruction:
        """Marked as having `factor` pixels each way over each frame pixel of this pitch."""
        fine_um = pitch_um / factor
        return replace(self, pitch_um=fine_um, origin_um=((fine_um - pitch_um) / 2,) * 2)

    @classmethod
    def of(cls, amplitude: np.ndarray, phase: np.ndarray) -> Reconstruction:
        import torch

        return cls(torch.from_numpy(amplitude * np.stack([np.cos(phase), np.sin(phase)])))

    @property
    def amplitude(self) -> np.ndarray:
        real, imaginary = self.planes[0], self.planes[1]  # `hypot` takes twice as long
        return (real * real).addcmul_(imaginary, imaginary).sqrt_().cpu().numpy()

    @property
    def phase(self) -> np.ndarray:
        """In radians, and larger for a longer optical path."""
        return self.planes[1].atan2(self.planes[0]).cpu().numpy()


@dataclass(frozen=True)
class Image:
    """What an FZA method gives."""

    planes: Tensor
    """(colour, y, x), upright, in the counts that a pinhole of area r1² / 2 would give."""
    report: dict[str, Any] = field(default_factory=dict)
    advice: tuple[str, ...] = ()
    reliable: bool = True
    """If not, `advice` says why."""

    @property
    def pixels(self) -> np.ndarray:
        return self.planes.cpu().numpy()


@dataclass(frozen=True)
class Focus:
    distance_um: float | None
    """Of the first frame, or None if there is no peak to trust."""
    reason: str
    """Why there is none."""
    distances_um: list[float]
    scores: list[float]
    """The focus curve."""
    reversed: bool = False
    """The frames fit their distances only in the opposite order."""
    advice: tuple[str, ...] = ()
    """What the user should know about the search, such as that a GPU could not do it."""
    plausible_um: tuple[float, float] | None = None
    """The distances that the frames do not rule out, if the search can tell."""


@dataclass(frozen=True)
class Step:
    fraction: float
    """Of the most work that there can be."""
    residual: float | None = None
    """The root-mean-square misfit, of data that is scaled to about 1."""
    so_far: Callable[[], Reconstruction | Image] | None = None


Monitor = Callable[[Step], None]
"""Called several times a second by long work. It cancels the work by raising."""


def unwatched(step: Step) -> None:
    """The monitor that does nothing."""


def portion(monitor: Monitor, done: int, count: int) -> Monitor:
    """For the next of `count` equal parts of the work. A part's picture is not the whole's."""
    return lambda step: monitor(Step((done + step.fraction) / count, step.residual))


def within(monitor: Monitor, start: float, end: float) -> Monitor:
    """For one stage of the work on a picture, which takes its progress from `start` to `end`."""
    return lambda step: monitor(replace(step, fraction=start + (end - start) * step.fraction))


def pauses(monitor: Monitor, expected: float) -> Callable[[], None]:
    """For work that only counts its chances to be cancelled, of which about so many are due."""
    counts = count()
    return lambda: monitor(Step(-math.expm1(-2 * next(counts) / expected)))
