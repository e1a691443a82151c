"""What the window is working on: frames from the camera, a run or files."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.acquisition.references import ReferenceKind, matching_part
from unlensed.app.bench import Bench
from unlensed.app.fza_bench import Exposure
from unlensed.app.storage.recording import read_frames
from unlensed.app.storage.run import Place
from unlensed.app.worker.viewport import Box
from unlensed.drivers.camera.protocol import Frame
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.methods import Mode


@dataclass(frozen=True, kw_only=True)
class _Scene:
    pixels: np.ndarray
    """The raw frame on show."""
    pitch_um: float
    bayer: str | None
    distance_um: float
    """As the stage, the run or the profile gives it; the user's focus is added to it."""
    title: str
    origin: dict[str, Any]
    """For the record of a saved result."""
    corner_px: tuple[int, int] = (0, 0)
    full_scale: float = math.inf
    time_s: float = field(default_factory=time.time)

    @property
    def extent_um(self) -> Box:
        return self.to_um((0, 0, self.pixels.shape[1], self.pixels.shape[0]))

    def thinned(self, visible_um: Box, screen_pixels: int) -> tuple[np.ndarray, Box]:
        """What is visible of the raw frame, in only as many pixels as the screen has, and where."""
        left, top, right, bottom = self.to_px(visible_um)
        stride = max(int(math.sqrt((right - left) * (bottom - top) / max(screen_pixels, 1))), 1)
        if self.bayer and stride > 1:  # an even stride meets one colour only
            stride += stride % 2
        left, top = (max(int(start) // stride, 0) * stride for start in (left, top))
        right, bottom = (max(math.ceil(end), 0) for end in (right, bottom))
        part = self.pixels[top:bottom:stride, left:right:stride]
        height, width = (n * stride for n in part.shape[:2])
        return part, self.to_um((left, top, left + width, top + height))

    def to_um(self, box: Box) -> Box:
        x, y = self.corner_px
        left, top, right, bottom = (
            (at + by) * self.pitch_um for at, by in zip(box, (x, y, x, y), strict=True)
        )
        return left, top, right, bottom

    def to_px(self, box_um: Box) -> Box:
        x, y = self.corner_px
        left, top, right, bottom = (
            at / self.pitch_um - by for at, by in zip(box_um, (x, y, x, y), strict=True)
        )
        return left, top, right, bottom


@dataclass(frozen=True, kw_only=True)
class HologramScene(_Scene):
    holograms: Holograms
    index: int
    """Of the frame on show."""
    stacked: bool = True
    """Whether the frames are heights of one sample at known spacings."""
    mode: Mode = "holography"

    @classmethod
    def of(cls, holograms: Holograms, index: int, **rest: Any) -> "HologramScene":
        return cls(
            holograms=holograms,
            index=index,
            pixels=holograms.frames[index],
            pitch_um=holograms.optics.pitch_um,
            bayer=holograms.bayer,
            distance_um=holograms.distances_um[index],
            **rest,
        )

    def frames(self, distance_um: float, *, whole_stack: bool) -> Holograms:
        focused = self.holograms.focused_at(distance_um, self.index)
        return focused if whole_stack and self.stacked else focused.only(self.index)


@dataclass(frozen=True, kw_only=True)
class FzaScene(_Scene):
    shadows: Callable[[], Shadows]
    """Cuts the regions out, which may be slow or fail, so it is called off the event loop."""
    mode: Mode = "fza"

    def frames(self, distance_um: float, *, whole_stack: bool) -> Shadows:
        return self.shadows().focused_at(distance_um)


Scene = HologramScene | FzaScene


class CameraScenes:
    """Scenes from a bench's frames, with the references that match them."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._references: Mapping[ReferenceKind, Frame] = bench.references
        self._parts: dict[ReferenceKind, tuple[Frame, object, np.ndarray]] = {}

    def of(self, frames: Sequence[Frame], places: Sequence[Place], title: str) -> Scene:
        last, profile = frames[-1], self._bench.profile
        common: dict[str, Any] = {
            "title": title,
            "origin": {"inputs": [], "bench": profile.name, "simulated": profile.simulated},
            "corner_px": (region.x, region.y) if (region := last.capture.region) else (0, 0),
            "full_scale": last.full_scale,
            "time_s": last.time_s,
        }
        dark = self._reference("dark", last)
        optics = profile.optics.plain.binned(last.capture.binning)
        if fza := profile.fza:
            exposures = [
                Exposure(frame.pixels, at.phase, at.colour)
                for frame, at in zip(frames, places, strict=True)
            ]
            cut = partial(
                fza.shadows, exposures, last.capture, profile.optics.pitch_um, last.bayer, dark
            )
            return FzaScene(
                shadows=lambda: cut(_psfs(fza.psf) if fza.psf else None),
                pixels=last.pixels,
                pitch_um=optics.pitch_um,
                bayer=last.bayer,
                distance_um=fza.distance_um,
                **common,
            )
        holograms = Holograms(
            [frame.pixels for frame in frames],
            [profile.distance_at(place.z_measured_um) for place in places],
            optics,
            dark,
            self._reference("background", last),
            last.bayer,
            profile.black_level(last.black_level),
        )
        return HologramScene.of(holograms, len(frames) - 1, **common)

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


@lru_cache(maxsize=1)
def _psfs(path: Path) -> list[np.ndarray]:
    return read_frames([path])
