"""How much memory this process may take before something kills it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controllers that a line of the membership names: none in version 2 of control groups.
_LIMIT_FILES = {"": ("memory.max", "memory.high"), "memory": ("memory.limit_in_bytes",)}

_stated_bytes: ContextVar[int | None] = ContextVar("stated_bytes", default=None)


def memory_limit_bytes() -> int:
    """The least of the machine's memory, a container's or a job's limit, and any stated one."""
    limits = psutil.virtual_memory().total, *_group_limits(), _stated_bytes.get()
    return min(limit for limit in limits if limit)


@contextmanager
def limited_to(limit_bytes: int | None) -> Iterator[None]:
    """States a limit that the system does not know of, for work on this thread."""
    token = _stated_bytes.set(limit_bytes)
    try:
        yield
    finally:
        _stated_bytes.reset(token)


def _group_limits() -> Iterator[int]:
    for file in _limit_files(_MEMBERSHIP, _GROUPS):
        with suppress(OSError, ValueError):  # gone, or "max"
            yield int(file.read_bytes())


@cache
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
