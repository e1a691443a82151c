"""Forcing files from the system's cache to the disk, so that they outlive a power cut."""

import math
import os
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from unlensed.drivers.waiting import is_set_within

_PERIOD_S = 0.25
_THREADS = 8  # a file system commits the requests that wait together in one go


def force_file(path: Path) -> None:
    descriptor = os.open(path, os.O_RDWR)  # Windows flushes only what is open for writing
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def force_names(folder: Path) -> None:
    """Windows and some shares cannot; they keep names in a journal of their own."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class BackgroundSync:
    """Forces a run's new frames, and then its journal, several times a second."""

    def __init__(self, journal: Path) -> None:
        self._journal, self._waiting = journal, deque[Path]()
        self._ending, self._ended = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        threading.Thread(target=self._run, name="sync", daemon=True).start()

    def add(self, path: Path) -> None:
        self._waiting.append(path)

    def check(self) -> None:
        """A share or a failing disk may refuse a file only when it is forced."""
        if self._failure:
            raise self._failure

    def finish(self) -> None:
        """Returns once all that was added is on the disk, or `check` can tell why not."""
        self._ending.set()
        is_set_within(self._ended, math.inf)

    def _run(self) -> None:
        try:
            with ThreadPoolExecutor(_THREADS, thread_name_prefix="sync") as threads:
                while not self._ending.wait(_PERIOD_S):
                    self._force_waiting(threads)
                self._force_waiting(threads)
        except Exception as error:
            self._failure = error
        finally:
            self._ended.set()

    def _force_waiting(self, threads: ThreadPoolExecutor) -> None:
        if paths := [self._waiting.popleft() for _ in range(len(self._waiting))]:
            shares = (paths[start::_THREADS] for start in range(min(_THREADS, len(paths))))
            list(threads.map(_force_all, shares))
            _force_all([self._journal])
            force_names(self._journal.parent)


def _force_all(paths: list[Path]) -> None:
    for path in paths:
        # One that a viewer holds or has moved is left to the system's own, slower, flushing.
        with suppress(PermissionError, FileNotFoundError):
            force_file(path)
