"""What the window is working on: frames from the camera, a run or files."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unlensed.app.acquisition.references import ReferenceKind, matching_part
from unlensed.app.profile import Profile
from unlensed.app.worker.viewport import Box
from unlensed.drivers.camera.protocol import Frame
from unlensed.reconstruction.holograms import Holograms


@dataclass(frozen=True)
class Scene:
    holograms: Holograms
    """At the distances that the stage or the run gives; the user's focus is added to them."""
    index: int
    """The frame on show."""
    title: str
    origin: dict[str, Any]
    """For the record of a saved result."""
    corner_px: tuple[int, int] = (0, 0)
    full_scale: float = math.inf
    stacked: bool = True
    """Whether the frames are heights of one sample at known spacings."""
    time_s: float = field(default_factory=time.time)

    @property
    def pixels(self) -> np.ndarray:
        return self.holograms.frames[self.index]

    @property
    def extent_um(self) -> Box:
        return self.to_um((0, 0, self.holograms.shape[1], self.holograms.shape[0]))

    def to_um(self, box: Box) -> Box:
        (x, y), pitch_um = self.corner_px, self.holograms.optics.pitch_um
        left, top, right, bottom = (
            (at + by) * pitch_um for at, by in zip(box, (x, y, x, y), strict=True)
        )
        return left, top, right, bottom

    def to_px(self, box_um: Box) -> Box:
        (x, y), pitch_um = self.corner_px, self.holograms.optics.pitch_um
        left, top, right, bottom = (
            at / pitch_um - by for at, by in zip(box_um, (x, y, x, y), strict=True)
        )
        return left, top, right, bottom


class CameraScenes:
    """Scenes from a bench's frames, with the references that match them."""

    def __init__(self, profile: Profile, references: Mapping[ReferenceKind, Frame]) -> None:
        self._profile, self._references = profile, references
        self._parts: dict[ReferenceKind, tuple[Frame, object, np.ndarray]] = {}

    def of(self, frames: Sequence[Frame], heights_um: Sequence[float | None], title: str) -> Scene:
        last, profile = frames[-1], self._profile
        holograms = Holograms(
            [frame.pixels for frame in frames],
            [profile.distance_at(z_um) for z_um in heights_um],
            profile.optics.plain.binned(last.capture.binning),
            self._reference("dark", last),
            self._reference("background", last),
            last.bayer,
        )
        corner = (region.x, region.y) if (region := last.capture.region) else (0, 0)
        origin = {"inputs": [], "bench": profile.name, "simulated": profile.simulated}
        return Scene(
            holograms, len(frames) - 1, title, origin, corner, last.full_scale, time_s=last.time_s
        )

    def _reference(self, kind: ReferenceKind, frame: Frame) -> np.ndarray | None:
        """The same array as long as nothing changes, so that its cut can be reused."""
        reference = self._references.get(kind)
        if not (reference and (part := matching_part(reference.capture, frame.capture))):
            return None
        if (
            kind not in self._parts
            or self._parts[kind][0] is not reference
            or self._parts[kind][1] != part
        ):
            self._parts[kind] = reference, part, reference.pixels[part]
        return self._parts[kind][2]
