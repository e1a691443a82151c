"""The new files of a watched folder, each once it is finished, in the order they were saved."""

import os
import re
import time
from collections import deque
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unlensed.drivers.camera.protocol import IncompleteFrame
from unlensed.drivers.device import failing_as
from unlensed.drivers.image_files import list_images
from unlensed.drivers.image_files.opening import HEADERLESS_SUFFIXES, STILL_SUFFIXES
from unlensed.drivers.image_files.planes import UnreadableImage
from unlensed.drivers.image_files.reading import Reading

POLL_S = 0.05
_GIVE_UP_S = 10.0
_CLOCK_SLACK_S = 2.0  # FAT keeps times to two seconds
_MAYBE_UNFINISHED = 3  # of the newest files


class _Stamp(NamedTuple):
    modified_s: float
    size: int


class SavedFile(NamedTuple):
    frames: list[np.ndarray]
    time_s: float
    """Its own, on the clock of the computer that holds the folder."""
    appeared: float
    """On `time.monotonic`: it was not there before this."""
    bayer: str | None = None
    """As the file states it, and likewise the black level."""
    black_level: float | None = None


@dataclass
class _Pending:
    stamp: _Stamp
    appeared: float
    changed: float
    problem: str | None = None


class FolderFiles:
    def __init__(self, folder: Path, quiet_s: float, reading: Reading) -> None:
        self._folder, self._quiet_s, self._reading = folder, quiet_s, reading
        self._suffixes = STILL_SUFFIXES + (HEADERLESS_SUFFIXES if reading.frame_size else ())
        self._clock_lag_s = 0.0
        self.restart()

    def restart(self) -> None:
        """Every file that is there now is old."""
        self._scanned, self._began_s = time.monotonic(), time.time()
        self._next_scan = self._scanned
        self._known = self._scan()
        self._pending: dict[str, _Pending] = {}
        self._backdated: deque[tuple[float, float]] = deque(maxlen=64)
        self._ignored: str | None = None
        newest = sorted(self._known, key=self._known.__getitem__)[-_MAYBE_UNFINISHED:]
        self.newest_at_start = self._folder / newest[-1] if newest else None
        # One that is still being written will change, but does not become new by that.
        self._unfinished = {name for name in newest if self._is_unfinished(name)}

    def next(self) -> SavedFile | None:
        if not self._ripe():
            self._look()
        if not (ripe := self._ripe()):
            return None
        file = self._pending[name := ripe[0]]
        try:
            images = list_images(self._folder / name, self._reading)
            frames = [image.read() for image in images]
        except UnreadableImage as error:
            file.problem = f"The camera is waiting for a file to be finished: {error}"
            self._look()
            if name in self._pending and self._scanned - file.changed > _GIVE_UP_S:
                del self._pending[name]
                raise IncompleteFrame(str(error)) from error
            return None
        with suppress(FileNotFoundError), self._watching():
            if _stamp((self._folder / name).stat()) != file.stamp:
                file.changed = time.monotonic()
                return None
        del self._pending[name]
        return SavedFile(
            frames, file.stamp.modified_s, file.appeared, images[0].bayer, images[0].black_level
        )

    def keep_newest(self, count: int) -> int:
        """Of the finished files. Returns how many were dropped."""
        self._look()
        dropped = self._ripe()[:-count]
        for name in dropped:
            del self._pending[name]
        return len(dropped)

    def obstacle(self) -> str | None:
        """What keeps files that have come from being read."""
        for name, file in self._pending.items():
            if file.problem:
                return file.problem
            if file.changed - file.appeared > max(1, 3 * self._quiet_s):
                return (
                    f"{name} keeps changing, so it cannot be read whole. Have the other program "
                    f"number its files, or set the camera's quiet below the time between saves."
                )
        return self._ignored

    def _ripe(self) -> list[str]:
        """Later files wait for an unfinished one, to keep the order."""
        ripe = []
        for name, file in self._pending.items():
            if self._scanned - file.changed < self._quiet_s:
                break
            ripe.append(name)
        return ripe

    def _look(self) -> None:
        if (began := time.monotonic()) < self._next_scan:
            return
        files, before = self._scan(), self._known
        now = time.monotonic()
        renamed = {before[name]: self._pending.pop(name, None) for name in before.keys() - files}
        for name, stamp in files.items() - before.items():
            if stamp in renamed:
                if file := renamed[stamp]:
                    self._pending[name] = file
            elif file := self._pending.get(name):
                file.stamp, file.changed, file.problem = stamp, now, None
            elif name not in self._unfinished and self._is_new(stamp, now):
                self._pending[name] = _Pending(stamp, self._scanned, now)
        self._known, self._scanned = files, began
        self._next_scan = began + max(POLL_S, 3 * (now - began))  # a full folder is slow to list
        self._unfinished = {name for name in self._unfinished if self._is_unfinished(name)}
        self._pending = dict(sorted(self._pending.items(), key=_saving_order))

    def _is_new(self, stamp: _Stamp, now: float) -> bool:
        """Not if it was copied in. On a share with a slow clock, all are late by the same time."""
        lag_s = time.time() - stamp.modified_s
        if stamp.modified_s + self._clock_lag_s < self._began_s - _CLOCK_SLACK_S:
            if not any(
                now - then >= 1 and abs(lag_s - its_lag_s) < min((now - then) / 4, _CLOCK_SLACK_S)
                for then, its_lag_s in self._backdated
            ):
                if not self._backdated or self._backdated[-1][0] != now:
                    self._backdated.append((now, lag_s))
                self._ignored = (
                    f"A file that came into {self._folder} bears an earlier time, so it is taken "
                    "for an old one. If the folder's clock is slow, the next files will show that."
                )
                return False
            self._clock_lag_s = lag_s
        self._ignored = None
        return True

    def _is_unfinished(self, name: str) -> bool:
        stamp = self._known.get(name)
        if stamp and time.time() - self._clock_lag_s - stamp.modified_s < _GIVE_UP_S:
            try:
                list_images(self._folder / name, self._reading)[-1].read()
            except UnreadableImage:
                return True
        return False

    def _scan(self) -> dict[str, _Stamp]:
        files = {}
        with self._watching(), os.scandir(self._folder) as entries:
            for entry in entries:
                if entry.name.lower().endswith(self._suffixes) and not entry.name.startswith("."):
                    with suppress(FileNotFoundError):
                        files[entry.name] = _stamp(entry.stat())
        return files

    def _watching(self) -> AbstractContextManager[None]:
        return failing_as(f"cannot watch {self._folder}", OSError)


def _stamp(status: os.stat_result) -> _Stamp:
    return _Stamp(status.st_mtime, status.st_size)


def _saving_order(item: tuple[str, _Pending]) -> tuple[float, str]:
    """Where times are coarse, frame 9 still comes before frame 10."""
    name, file = item
    return file.stamp.modified_s, re.sub(r"\d+", lambda number: number[0].zfill(20), name)
