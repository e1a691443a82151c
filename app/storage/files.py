"""Writing files so that none is ever half there, and nothing of the user's is overwritten."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, count
from pathlib import Path


def checked_new(folder: str | Path) -> Path:
    """The absolute path of a folder that is absent or empty."""
    # Windows drops a trailing space from the last part of a path but not from the others.
    # `abspath` settles the name before any file goes below it.
    path = Path(os.path.abspath(folder))  # noqa: PTH100
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FileExistsError(f"{path} already exists; choose a new folder")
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
    return next(folder for folder in (path, *path.parents) if folder.exists())


@contextmanager
def new_folder(folder: str | Path) -> Iterator[Path]:
    """A scratch folder that becomes `folder` if the block succeeds, and otherwise vanishes."""
    path = checked_new(folder)
    scratch = nearest_existing(path.parent) / f".unlensed-{uuid.uuid4().hex[:8]}.part"
    scratch.mkdir()
    try:
        yield scratch
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            path.rmdir()  # fails if anything has appeared in it
        scratch.rename(path)
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """A `.part` file that is renamed to `path` if the block succeeds."""
    part = path.with_name(f"{path.name}.part")
    try:
        yield part
        for delay_s in (0.01, 0.1, 1.0):
            try:
                part.replace(path)
                return
            except PermissionError:  # on Windows, while a reader or virus scanner has it open
                time.sleep(delay_s)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """As `appearing_whole`, but never in place of another."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with appearing_whole(path) as part:
        yield part
        if path.exists():
            raise FileExistsError(f"{path} already exists; choose a new name")


def replace_text(path: Path, text: str) -> None:
    with appearing_whole(path) as part:
        part.write_text(text, "utf-8")


def in_number_order(paths: Sequence[Path]) -> list[Path]:
    """z2 before z10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))
