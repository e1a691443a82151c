"""Why a write failed, in words that say what to mend."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_NEARLY_FULL_BYTES = 2**20
_CAUSES = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "your quota on that disk is used up",
    errno.EROFS: "the disk is read-only",
    errno.EFBIG: "the file is too large for that disk",
    errno.ENOTDIR: "a part of that path is a file, not a folder",
}
_SHARING_VIOLATION = 32  # Windows' own number


class WriteFault(OSError):
    """A failed write whose cause has been put into words."""


class _Denied(WriteFault, PermissionError):
    """Callers wait, or write elsewhere, when another program holds the file."""


def write_fault(error: OSError, target: Path, folder: Path) -> OSError:
    """To raise in place of `error`, which came of writing `target` by way of `folder`."""
    kind = _Denied if isinstance(error, PermissionError) else WriteFault
    return kind(error.errno, f"cannot write {target}: {_cause(error, folder)}")


@contextmanager
def writing(target: Path, folder: Path, part: Path | None = None) -> Iterator[None]:
    """Explains errors before anything is cleared away.

    Those that name a file outside `folder`, or any but `part` if it is given, pass unchanged.
    """
    try:
        yield
    except OSError as error:
        own = (part or folder).resolve()
        elsewhere = error.filename and not Path(error.filename).resolve().is_relative_to(own)
        explained = isinstance(error, WriteFault)
        if elsewhere or explained or (error.errno is None and not _is_numpys(error)):
            raise
        raise write_fault(error, target, folder) from error


def _cause(error: OSError, folder: Path) -> str:
    if error.errno in _CAUSES:
        return _CAUSES[error.errno]
    if getattr(error, "winerror", None) == _SHARING_VIOLATION:
        return f"another program has {error.filename} open"
    if isinstance(error, PermissionError):
        return "access is denied; the folder is read-only, or another program holds a file in it"
    try:
        free = shutil.disk_usage(folder).free
    except OSError:
        return "its folder has vanished; was it moved, or its disk or share disconnected?"
    if _is_numpys(error) and (free < _NEARLY_FULL_BYTES or "free space" in str(error)):
        return _CAUSES[errno.ENOSPC]
    return error.strerror or str(error)


def _is_numpys(error: OSError) -> bool:
    """`ndarray.tofile` reports a short write without the system's error number."""
    return any(words in str(error) for words in ("requested and", "Not enough free space"))
