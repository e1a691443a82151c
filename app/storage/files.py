"""Writing files so that none is ever half there, and nothing of the user's is overwritten."""

import errno
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import chain, count
from pathlib import Path

from unlensed.app.storage.disk_sync import force_file, force_names
from unlensed.app.storage.write_faults import write_fault, writing

BRIEFLY_S = 0.01, 0.1, 1.0
_AT_LENGTH_S = *BRIEFLY_S, 1.0, 2.0, 2.0, 4.0  # a virus scanner reads a large file for seconds
_SCRATCH = ".unlensed-*.part"


def checked_new(folder: str | Path) -> Path:
    """The absolute path of a folder that is absent or empty."""
    # Windows drops a trailing space from the last part of a path but not from the others.
    # `abspath` settles the name before any file goes below it.
    path = Path(os.path.abspath(folder))  # noqa: PTH100
    if path.exists() and not (path.is_dir() and all(x.match(_SCRATCH) for x in path.iterdir())):
        raise FileExistsError(f"{path} already exists; choose a new folder")
    return path


def checked_writable(folder: str | Path) -> Path:
    """As `checked_new`, and tried, so that no long work is done for a folder that cannot be."""
    _scratch_for(path := checked_new(folder)).rmdir()
    return path


def unused(path: Path) -> Path:
    """That path or, if it is taken, one with a number added."""
    stem, dot, suffix = path.name.partition(".")
    numbered = (path.with_name(f"{stem}_{number}{dot}{suffix}") for number in count(2))
    return next(each for each in chain([path], numbered) if not each.exists())


def unused_folder(parent: Path, label: str) -> Path:
    """Named by the time and a label, in characters that every system allows."""
    label = re.sub(r"[^\w-]+", "-", label).strip("-")[:60]
    return unused(parent / f"{datetime.now():%Y-%m-%d_%H%M%S}_{label}".rstrip("_"))


def nearest_existing(path: Path) -> Path:
    for folder in (path, *path.parents):
        if folder.exists():
            return folder
    raise FileNotFoundError(f"cannot write {path}: the drive or share {path.anchor} is not there")


@contextmanager
def new_folder(folder: str | Path) -> Iterator[Path]:
    """A scratch folder that becomes `folder` if the block succeeds, and otherwise vanishes."""
    scratch = _scratch_for(path := checked_new(folder))
    try:
        with writing(path, scratch):
            yield scratch
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    with _keeping(scratch, path):
        if not checked_new(path).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _patiently(partial(scratch.rename, path), _AT_LENGTH_S)
            return
        # It may be the working folder, a link or a mount, so it is filled rather than replaced.
        # The record goes last, as it is what makes a folder count.
        for entry in sorted(scratch.iterdir(), key=lambda each: each.suffix == ".json"):
            _patiently(partial(entry.rename, path / entry.name), _AT_LENGTH_S)
    with suppress(OSError):
        scratch.rmdir()


@contextmanager
def appearing_whole(path: Path, waits_s: Sequence[float] = BRIEFLY_S) -> Iterator[Path]:
    """A `.part` file that is renamed to `path` if the block succeeds."""
    with _part_of(path) as part:
        yield part
        _patiently(partial(part.replace, path), waits_s)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """As `appearing_whole`, but never in place of another."""
    with writing(path, nearest_existing(path.parent)):
        path.parent.mkdir(parents=True, exist_ok=True)
    with _part_of(path) as part:
        part.touch()  # before the work, and as some writers hide why they could not open it
        yield part
    with _keeping(part, path):
        if path.exists():
            raise FileExistsError(errno.EEXIST, "it has appeared in the meantime")
        _patiently(partial(part.replace, path), _AT_LENGTH_S)


def replace_text(path: Path, text: str, waits_s: Sequence[float] = BRIEFLY_S) -> None:
    """A power cut leaves the old text or the new."""
    with appearing_whole(path, waits_s) as part:
        part.write_text(text, "utf-8")
        force_file(part)
    force_names(path.parent)


def _scratch_for(path: Path) -> Path:
    parent = nearest_existing(path)
    with writing(path, parent):
        (scratch := parent / _SCRATCH.replace("*", uuid.uuid4().hex[:8])).mkdir()
    return scratch


@contextmanager
def _part_of(path: Path) -> Iterator[Path]:
    part = path.with_name(f"{path.name}.part")
    try:
        with writing(path, path.parent, part):
            yield part
    except BaseException:
        with suppress(OSError):
            part.unlink()
        raise


@contextmanager
def _keeping(finished: Path, path: Path) -> Iterator[None]:
    """Finished work is never deleted because it could not be given its name."""
    try:
        yield
    except OSError as error:
        fault = write_fault(error, path, finished)
        kept = f". What was made is kept in {finished}" if finished.exists() else ""
        raise type(fault)(error.errno, f"{fault.strerror}{kept}") from error


def _patiently(rename: Callable[[], object], waits_s: Sequence[float]) -> None:
    """Windows refuses while a viewer, an indexer or a virus scanner has a file open."""
    for wait_s in waits_s:
        with suppress(PermissionError):
            rename()
            return
        time.sleep(wait_s)
    rename()
