"""How much memory this process may take before something kills it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controllers that a line of the membership names: none in version 2 of control groups.
_LIMIT_FILES = {"": ("memory.max", "memory.high"), "memory": ("memory.limit_in_bytes",)}

_stated_bytes: ContextVar[int | None] = ContextVar("stated_bytes", default=None)


def memory_limit_bytes() -> int:
    """The least of the machine's memory, a container's or a job's limit, and any stated one."""
    system_bytes = _system_limit(_MEMBERSHIP, _GROUPS, int(time.monotonic()))
    return min(system_bytes, _stated_bytes.get() or system_bytes)


@contextmanager
def limited_to(limit_bytes: int | None) -> Iterator[None]:
    """States a limit that the system does not know of, for work on this thread."""
    token = _stated_bytes.set(limit_bytes)
    try:
        yield
    finally:
        _stated_bytes.reset(token)


@lru_cache(maxsize=1)
def _system_limit(membership: Path, groups: Path, second: int) -> int:
    """Read once a second, as that takes a tenth as long as refocusing a small frame."""
    limits = [psutil.virtual_memory().total]
    for file in _limit_files(membership, groups):
        with suppress(OSError, ValueError):  # gone, or "max"
            limits.append(int(file.read_bytes()))
    return min(filter(None, limits))


def _limit_files(membership: Path, groups: Path) -> list[Path]:
    """Of this process's Linux control group and each above it. A container's is often the root."""
    files: list[Path] = []
    with suppress(OSError):  # other systems
        for line in membership.read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            for name in _LIMIT_FILES.get(controllers, ()):
                files += (groups / controllers / each / name for each in (group, *group.parents))
    return [file for file in files if os.access(file, os.R_OK)]
