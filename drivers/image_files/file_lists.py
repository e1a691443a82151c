"""Several files, or a folder of them, as one set of planes."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from unlensed.drivers.image_files import planes as limits
from unlensed.drivers.image_files.formats.ome_zarr import ZARR_FILES
from unlensed.drivers.image_files.names import axes_of, families, in_value_order
from unlensed.drivers.image_files.opening import SUFFIXES, is_zarr, open_file
from unlensed.drivers.image_files.planes import (
    TIME,
    UNKNOWN,
    Index,
    Planes,
    UnreadableImage,
    check_total,
    listed,
    reading_file,
)
from unlensed.drivers.image_files.reading import Reading

_MOST_OPENED_AT_ONCE = 200  # a stack's limit. Of more single frames, each is opened when read
_LISTED_NAMES = 4


def files_of(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """With each folder replaced by its images, and notes of any that were left out."""
    files, notes = [], []
    for path in paths:
        if path.name in ZARR_FILES:
            files.append(path.parent)
        elif path.is_dir() and not is_zarr(path):
            series, others = _series_in(path)
            files += series
            if others:
                notes.append(f"Left out, as not named like {series[0].name}: {_listed(others)}.")
        else:
            files.append(path)
    return files, notes


def _series_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The one numbered series, if there is one, and the other images."""
    images = in_value_order(
        each
        for each in folder.iterdir()
        if each.suffix.lower() in SUFFIXES and not each.name.startswith(".")
    )
    if len(companions := [each for each in images if each.suffix.lower() == ".ome"]) == 1:
        return companions, []
    if not images:
        raise UnreadableImage(f"{folder} is not a run, and holds no images")
    numbered = [family for family in families(images) if len(family) > 1]
    if len(numbered) > 1:
        if len(open_file(images[0], Reading())[0].members) > 1:
            return images, []
        raise UnreadableImage(
            f"{folder} holds {len(numbered)} series ({_listed([each[0] for each in numbered])}); "
            "choose one with a wildcard"
        )
    series = numbered[0] if numbered else images
    return series, in_value_order(set(images) - set(series))


def _listed(paths: Sequence[Path]) -> str:
    return listed([each.name for each in paths], _LISTED_NAMES)


class FileList:
    """Files in order. Each is one step along the first axes of `planes`."""

    def __init__(self, files: Sequence[Path], reading: Reading) -> None:
        self._files, self._reading, self._alone = list(files), reading, False
        self._lock, self.count = threading.Lock(), len(files)
        self.name = str(files[0]) + f" and {len(files) - 1} more" * (len(files) > 1)
        positions = open_file(files[0], reading)
        members = {x.resolve() for each in positions for x in each.members}
        if members and len(files) > 1:
            given = {each.resolve() for each in files}
            if given <= members and all(x in given for x in members if x.suffix != ".ome"):
                self._files = self._files[:1]
            elif len(given & members) > 1:  # the user has picked some of a set
                self._alone, positions = True, open_file(files[0], reading, alone=True)
        self.positions = len(positions)
        """How many a file keeps apart. Otherwise they may be an axis of `planes`."""
        self._first = first = self._chosen(files[0], positions)
        self._current = 0, first
        self._opened = {0: first}
        self._locate: Callable[[Index], tuple[int, Index]] = lambda index: (0, index)
        self.planes = first if len(self._files) == 1 else self._joined()
        check_total(self.planes.count)

    def file_of(self, index: Index) -> tuple[Path, int | None]:
        """The file that holds a plane, and its number there from 1 if that has several."""
        number, inner = self._locate(index)
        sizes = self._opened.get(number, self._first).sizes
        return self._files[number], int(np.ravel_multi_index(inner, sizes)) + 1 if inner else None

    def _chosen(self, file: Path, positions: list[Planes]) -> Planes:
        number = (self._reading.position or 1) if self.positions > 1 else 1
        if number > len(positions):
            raise UnreadableImage(
                f"{file} has {len(positions)} positions, so none numbered {number}"
            )
        return positions[number - 1]

    def _open(self, number: int) -> Planes:
        file, first = self._files[number], self._first
        planes = self._chosen(file, open_file(file, self._reading, alone=self._alone))
        if planes.shape != first.shape:
            sizes = (f"{x.shape[1]} × {x.shape[0]}" for x in (planes, first))
            raise UnreadableImage(
                f"the sizes differ: {file} is {next(sizes)}, but {self._files[0]} is {next(sizes)}"
            )
        return planes

    def _read(self, index: Index) -> np.ndarray:
        number, inner = self._locate(index)
        with self._lock:
            if self._current[0] != number:
                self._release()
                self._current = number, self._opened.get(number) or self._open(number)
            planes = self._current[1]
        if len(inner) != len(planes.sizes):
            raise ValueError(f"it holds {planes.count} frames, but {self._files[0]} holds one")
        return planes.read(inner)

    def _release(self) -> None:
        if release := self._current[1].release:
            release()

    def _joined(self) -> Planes:
        first, count = self._first, len(self._files)
        if first.count > 1 or not (first.release or count > _MOST_OPENED_AT_ONCE):
            frames = first.count
            for number in range(1, count):
                self._opened[number] = planes = self._open(number)
                if planes.release:
                    planes.release()
                if (frames := frames + planes.count) > limits.MAX_FRAMES:
                    return replace(first, sizes=(frames,))
        parts = list(self._opened.values())
        notes = tuple(dict.fromkeys(note for each in parts for note in each.notes))
        joined = replace(first, read=self._read, release=self._release, notes=notes)
        alike = all((each.axes, each.sizes) == (first.axes, first.sizes) for each in parts)
        if alike and not first.axes.startswith(TIME):
            return self._side_by_side(joined, parts)
        return self._end_to_end(joined, parts)

    def _side_by_side(self, joined: Planes, parts: list[Planes]) -> Planes:
        with reading_file("the files"):
            axes, sizes = axes_of(self._files)
        axes = "".join(UNKNOWN if letter in joined.axes else letter for letter in axes)
        outer, whole = len(sizes), (*sizes, *joined.sizes)
        self._locate = lambda index: (
            int(np.ravel_multi_index(index[:outer], sizes)) if outer else 0,
            index[outer:],
        )

        def stacked(values: list[np.ndarray | None]) -> np.ndarray | None:
            known = [np.broadcast_to(x, joined.sizes) for x in values if x is not None]
            return np.reshape(known, whole) if len(known) == len(self._files) else None

        z_um, time_s = stacked([x.z_um for x in parts]), stacked([x.time_s for x in parts])
        return replace(joined, axes=axes + joined.axes, sizes=whole, z_um=z_um, time_s=time_s)

    def _end_to_end(self, joined: Planes, parts: list[Planes]) -> Planes:
        """A movie or a stack that goes on from one file to the next."""
        rest = joined.axes[1:], joined.sizes[1:]
        for file, each in zip(self._files, parts, strict=True):
            if (each.axes[1:], each.sizes[1:]) != rest:
                raise UnreadableImage(f"{file} has other axes than {self._files[0]}")
        starts = [0, *accumulate(each.sizes[0] if each.sizes else 1 for each in parts)]

        def locate(index: Index) -> tuple[int, Index]:
            number = bisect_right(starts, index[0]) - 1
            return number, (index[0] - starts[number], *index[1:])[: len(parts[number].sizes)]

        self._locate = locate
        letters = {each.axes[0] for each in parts if each.axes}
        letter = TIME if TIME in letters else letters.pop() if len(letters) == 1 else UNKNOWN
        z_um = None
        if letter == TIME and joined.z_um is not None:
            z_um = np.broadcast_to(joined.z_um, joined.sizes)[:1]
        return replace(
            joined, axes=letter + rest[0], sizes=(starts[-1], *rest[1]), z_um=z_um, time_s=None
        )
