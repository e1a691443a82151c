"""What the window is working on: frames from the camera, a run or files."""

import hashlib
import math
import pickle
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from unlensed.app.common.viewport import Box
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.display import Comparison
from unlensed.app.modalities.given import Given
from unlensed.app.modalities.modality import Modality, modality_named
from unlensed.drivers.camera.protocol import Frame

PLACEHOLDER_DISTANCE_UM = 1000.0  # until autofocus or the user gives one
_NOTHING_GIVEN = Given()
_identities = WeakKeyDictionary[Callable[[], Any], str]()


@dataclass(frozen=True)
class Saved:
    """A result on disk, which is shown as it is rather than computed."""

    folder: Path
    planes: Comparison
    method: str
    reliable: bool | None
    advice: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """A stack of frames of any modality, with one of them on show."""

    modality: Modality[Any]
    load: Callable[[], Any]
    """Gives the method's input. That may be slow or fail, so it is called off the event loop."""
    index: int
    """Of the frame on show."""
    stacked: bool
    """Whether the frames are heights of one sample at known spacings."""
    pixels: np.ndarray
    """The raw frame on show."""
    pitch_um: float
    bayer: str | None
    first_um: float
    """The distance of the first frame."""
    distance_um: float
    """That of the frame on show, as its source states it. The user's focus is added to both."""
    title: str
    origin: dict[str, Any]
    """For the record of a saved result."""
    corner_px: tuple[int, int] = (0, 0)
    full_scale: float = math.inf
    time_s: float = field(default_factory=time.time)
    saved: Saved | None = None
    """If so, `load` gives only the geometry, with stand-ins for the frames."""
    frame_count: int = 1
    """How many frames a method can take together."""
    passing: bool = False
    """Whether newer frames are about to replace these, so that no result is worth keeping."""

    @cached_property
    def data(self) -> Any:
        return self.load()

    def identity(self) -> str:
        """The same for the same frames and geometry. It reads every pixel the first time."""
        if self.load not in _identities:
            _identities[self.load] = _digest(self.data)
        return _identities[self.load]

    def frames(self, offset_um: float, *, whole_stack: bool) -> Any:
        """The method's input, this much further away: every frame, or the one on show."""
        focused = self.data.focused_at(self.first_um + offset_um)
        return focused.only(self.index) if self.stacked and not whole_stack else focused

    def at_frame(self, index: int) -> "Scene":
        """With another frame of a stack on show."""
        data = self.data
        index = min(index, len(data.frames) - 1)
        pixels, distance_um = data.frames[index], data.distances_um[index]
        return replace(
            self, index=index, pixels=pixels, distance_um=distance_um, time_s=time.time()
        )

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


def _digest(data: object) -> str:
    """Pixels get a checksum, which is several times as fast as a hash."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(data, protocol=5, buffer_callback=arrays.append)
    with ThreadPoolExecutor(2) as threads:  # more would crowd out the event loop
        sums = list(threads.map(zlib.crc32, (array.raw() for array in arrays)))
    return hashlib.sha256(rest + repr(sums).encode()).hexdigest()


def live_scene(stack: Stack, last: Frame, title: str, *, passing: bool) -> Scene:
    """The scene of a bench's frames, with the last on show."""
    assert stack.profile
    setup, region = stack.profile.setup, last.capture.region
    modality = modality_named(setup.modality)
    distances_um = stack.distances_um or [setup.object_distance_um() or PLACEHOLDER_DISTANCE_UM]
    return Scene(
        modality=modality,
        load=lambda: modality.load(stack, _NOTHING_GIVEN, True).frames,
        index=len(stack.images) - 1,
        pixels=last.pixels,
        pitch_um=stack.pitch_um or 1.0,
        bayer=last.bayer,
        first_um=distances_um[0],
        distance_um=distances_um[-1],
        stacked=modality.frames_stand_alone,
        title=title,
        origin=stack.origin,
        corner_px=(region.x, region.y) if region else (0, 0),
        full_scale=last.full_scale,
        time_s=last.time_s,
        frame_count=modality.frame_count(stack, _NOTHING_GIVEN),
        passing=passing,
    )
