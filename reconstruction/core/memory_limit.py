"""How much memory this process may take before something kills it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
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
    """Of this process's Linux control group and each above it. A container's is often the root."""
    with suppress(OSError):  # other systems
        for line in _MEMBERSHIP.read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            for name in _LIMIT_FILES.get(controllers, ()):
                for each in (group, *group.parents):
                    with suppress(OSError, ValueError):  # not visible from here, or "max"
                        yield int((_GROUPS / controllers / each / name).read_bytes())
