"""The frames that are reconstructed together, whatever their source."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.bench.profile import Profile
from unlensed.app.bench.references import ReferenceKind
from unlensed.app.runs.shots import Index
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.image_files import StoredImage, list_all_images
from unlensed.drivers.light.protocol import Colour
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.optics import Optics


@dataclass(frozen=True)
class Exposure:
    """One frame, not yet read, with what its source states about it."""

    name: str
    shape: tuple[int, int]
    read: Callable[[], np.ndarray]
    """Gives (y, x) or (y, x, RGB) in counts."""
    index: Index = field(default_factory=dict)
    distance_um: float | None = None
    """From the sample to the sensor."""
    time: datetime | None = None
    mask: int | None = None
    light: Colour | None = None
    label: str | None = None
    """What tells it from the other frames at its height, such as `90° red`."""


@dataclass(frozen=True)
class Stack:
    """Frames of one time point, with what their source states about them all."""

    images: Sequence[Exposure]
    name: str
    origin: dict[str, Any]
    """Where they came from, for a result's record. Live frames have no `inputs`."""
    pitch_um: float | None = None
    """As stated, of the pixels as they are stored."""
    profile: Profile | None = None
    """The bench that took them. It comes with `capture`."""
    capture: Capture | None = None
    bayer: str | None = None
    black_level: float = 0.0
    full_scale: float = math.inf
    references: Mapping[ReferenceKind, Callable[[], np.ndarray]] = field(default_factory=dict)
    """Readers of the dark and background frames that apply, cut to the frames' region."""
    unapplied: Sequence[ReferenceKind] = ()
    """The references that were stored, but taken with other camera settings."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Where this source has the files of `Setup.files`."""
    notes: Sequence[str] = ()
    """What the user should know of it, such as that it was cut short."""

    @property
    def distances_um(self) -> list[float] | None:
        """As stated, if that is so for every frame."""
        stated = [each.distance_um for each in self.images if each.distance_um is not None]
        return stated if len(stated) == len(self.images) else None

    @property
    def optics(self) -> Optics | None:
        """The bench's, with the pitch of the binned pixels."""
        if not (self.profile and self.capture):
            return None
        return self.profile.optics.plain.binned(self.capture.binning)

    def part(self, first: int, count: int) -> "Stack":
        return replace(self, images=self.images[first : first + count])

    def reference(self, kind: ReferenceKind, files: Sequence[Path] = ()) -> np.ndarray | None:
        """The mean of these files if there are any, or else the source's own."""
        if not files:
            return self.references[kind]() if kind in self.references else None
        images = list_all_images(files)
        check_sizes([self.images[0], *images])
        total = np.zeros(self.images[0].shape, np.float32)
        for image in images:
            total += one_channel(image.read())
        return total / len(images)


def check_sizes(images: Sequence[Exposure | StoredImage]) -> None:
    first = images[0]
    for image in images:
        if image.shape != first.shape:
            sizes = [f"{each.name} is {each.shape[1]} × {each.shape[0]}" for each in (image, first)]
            raise ValueError(f"the sizes differ: {', but '.join(sizes)}")
