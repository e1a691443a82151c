"""A folder that a vendor's program saves frames into."""

import math
import os
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.camera.protocol import (
    CameraInfo,
    Capture,
    Frame,
    IncompleteFrame,
    checked_region,
    full_scale_of,
)
from unlensed.drivers.device import Surroundings, failing_as
from unlensed.drivers.image_files import MAX_PIXELS, SUFFIXES, UnreadableImage, list_images

_POLL_S = 0.05
_GIVE_UP_S = 10.0
_CLOCK_SLACK_S = 2.0  # FAT keeps times to two seconds

_Stamp = tuple[int, int]


class WatchedFolder:
    """A file counts once it is new or rewritten, has stopped changing, and decodes whole."""

    class Settings(device.Settings):
        folder: Path = Field(description="Where the camera's own program saves its images")
        quiet_s: float = Field(
            0.3, gt=0, le=60, description="How long a file must stay unchanged before it is read"
        )
        latency_s: float = Field(
            1.0, ge=0, le=3600,
            description="The longest time from the start of an exposure to its file's appearing",
        )  # fmt: skip
        bits: int | None = Field(None, ge=1, le=16, description="Bits in use, if fewer than stored")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings = settings
        self._shape: tuple[int, ...] | None = None
        self._capture = Capture()
        self._number = 0
        self._ready: deque[np.ndarray] = deque()
        files = self._scan()
        if files:
            with suppress(UnreadableImage):
                self._shape = list_images(max(files, key=files.__getitem__))[0].shape

    @property
    def info(self) -> CameraInfo:
        height, width = self._shape or (math.isqrt(MAX_PIXELS),) * 2
        return CameraInfo(f"Folder {self._settings.folder}", width, height, patience_s=math.inf)

    def configure(self, capture: Capture) -> Capture:
        checked_region(capture, self.info)
        self._capture = capture
        return capture

    def start(self, *, once: bool) -> None:
        self._ready.clear()
        self._changing: dict[Path, tuple[_Stamp, float]] = {}
        self._old = self._scan()
        self._unfinished: set[Path] = set()
        self._note_unfinished(self._old)
        self._started_ns = time.time_ns() - int(_CLOCK_SLACK_S * 1e9)
        # What appears at first may have been exposed before this call, during a move.
        self._trusted_from = time.monotonic() + (self._settings.latency_s if once else 0)

    def read(self, timeout_s: float) -> Frame | None:
        if not self._ready:
            self._collect()
        if not self._ready:
            time.sleep(min(timeout_s, _POLL_S))
            return None
        pixels = self._ready.popleft()
        self._shape, self._number = pixels.shape[:2], self._number + 1
        region = checked_region(self._capture, self.info)
        capture = Capture(region=region)
        full_scale = full_scale_of(pixels, self._settings.bits)
        return Frame(np.ascontiguousarray(pixels[region.slices]), self._number, capture, full_scale)

    def stop(self) -> None:
        """The other program goes on saving."""

    def close(self) -> None:
        """Nothing is held open."""

    def _collect(self) -> None:
        now, files = time.monotonic(), self._scan()
        fresh = {path: stamp for path, stamp in files.items() if self._old.get(path) != stamp}
        moved = {stamp for path, stamp in self._old.items() if path not in files}
        for path, stamp in sorted(fresh.items(), key=lambda item: (item[1][0], item[0])):
            old = stamp[0] < self._started_ns or stamp in moved or path in self._unfinished
            if old or now < self._trusted_from:
                self._old[path] = stamp
                self._note_unfinished({path: stamp})
                continue
            if self._changing.get(path, (None,))[0] != stamp:
                self._changing[path] = stamp, now
            quiet_s = now - self._changing[path][1]
            if quiet_s < self._settings.quiet_s:
                return  # later files wait, to keep the order
            try:
                frames = [image.read() for image in list_images(path)]
            except UnreadableImage as error:
                if quiet_s < _GIVE_UP_S:
                    return
                self._old[path] = stamp
                raise IncompleteFrame(str(error)) from error
            if self._scan().get(path) == stamp:
                self._old[path] = self._changing.pop(path)[0]
                self._ready.extend(frames)
            return

    def _note_unfinished(self, old: dict[Path, _Stamp]) -> None:
        """An old file that is still being written will change, but does not become new by that."""
        for path, (modified_ns, _) in old.items():
            if modified_ns > time.time_ns() - _GIVE_UP_S * 1e9:
                try:
                    list_images(path)[-1].read()
                    self._unfinished.discard(path)
                except UnreadableImage:
                    self._unfinished.add(path)

    def _scan(self) -> dict[Path, _Stamp]:
        files = {}
        with failing_as(f"cannot watch {self._settings.folder}", OSError):
            for entry in os.scandir(self._settings.folder):
                if entry.name.lower().endswith(SUFFIXES) and not entry.name.startswith("."):
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        files[Path(entry)] = status.st_mtime_ns, status.st_size
        return files
