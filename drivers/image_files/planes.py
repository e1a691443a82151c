"""What each format's reader returns: planes on named axes, and what the file states of them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files.gamma import Gamma
from unlensed.drivers.light.protocol import COLOURS

MAX_PIXELS, MAX_FRAMES = 160_000_000, 100_000
TIME, POSITION, HEIGHT, CHANNEL, UNKNOWN = "tpzc?"
_HUGE_PAGE_BYTES = 2**21

Index = tuple[int, ...]


class UnreadableImage(ValueError):
    pass


class NeedsOption(UnreadableImage):
    """It can be read once the user has said how."""


class OtherFormat(Exception):
    """A format's library does not know this file."""


@dataclass(frozen=True)
class Planes:
    """The pictures of one file, none of them read yet."""

    shape: tuple[int, int]
    read: Callable[[Index], np.ndarray]
    """One picture as (y, x) or (y, x, samples), by its index on the axes."""
    axes: str = ""
    """A letter for each axis outside the picture, slowest first."""
    sizes: tuple[int, ...] = ()
    samples: int = 1
    """3 or 4 for a colour picture."""
    surely_colour: bool = True
    """False for a bare array, whose three or four samples may as well be heights."""
    channel_names: tuple[str, ...] = ()
    pitch_um: float | None = None
    z_um: np.ndarray | None = None
    """Broadcasts to `sizes`, as `time_s` does. Its zero may lie anywhere."""
    time_s: np.ndarray | None = None
    black_level: float | None = None
    white_level: float | None = None
    bayer: str | None = None
    gamma: Gamma | None = None
    orientation: int = 1
    """As TIFF and EXIF number it."""
    record: dict[str, Any] | None = None
    """The record of the run or result, if Unlensed exported the file."""
    references: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict)
    """Readers of that run's dark and background frames."""
    members: frozenset[Path] = frozenset()
    """All files of the set, if the planes are spread over several."""
    notes: tuple[str, ...] = ()
    release: Callable[[], None] | None = None
    """Frees a decoder or decoded pixels that are kept between reads. Reading still works after."""

    @property
    def count(self) -> int:
        return math.prod(self.sizes)

    @property
    def names_colours(self) -> bool:
        """Whether its channels are called red, green and blue."""
        return tuple(name.lower() for name in self.channel_names) == COLOURS

    def noting(self, *notes: str) -> "Planes":
        return replace(self, notes=(*self.notes, *notes))

    def at(self, axis: int, index: int) -> "Planes":
        """Those at one index of an axis, which is dropped."""

        def taken(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else np.broadcast_to(values, self.sizes).take(index, axis)

        return replace(
            self,
            read=lambda rest: self.read((*rest[:axis], index, *rest[axis:])),
            axes=self.axes[:axis] + self.axes[axis + 1 :],
            sizes=self.sizes[:axis] + self.sizes[axis + 1 :],
            z_um=taken(self.z_um),
            time_s=taken(self.time_s),
        )

    def squeezed(self) -> "Planes":
        """Without the axes of length one."""
        planes = self
        for axis in reversed(range(len(self.sizes))):
            if self.sizes[axis] == 1:
                planes = planes.at(axis, 0)
        return planes

    def stepping(self, letter: str, step: float | None) -> np.ndarray | None:
        """Evenly spaced values along one axis, for `z_um` or `time_s`."""
        if not step or letter not in self.axes:
            return None
        axis = self.axes.index(letter)
        shape = [size if each == axis else 1 for each, size in enumerate(self.sizes)]
        return (np.arange(self.sizes[axis]) * step).reshape(shape)

    def with_pitch(self, x_um: float | None, y_um: float | None) -> "Planes":
        if x_um and y_um and not math.isclose(x_um, y_um, rel_tol=0.01):
            return self.noting(
                f"The file's pixels are {x_um:g} × {y_um:g} µm. They are taken as square."
            )
        return replace(self, pitch_um=x_um) if x_um else self


def check_count(frames: int) -> None:
    if frames > MAX_FRAMES:
        raise ValueError(f"it holds over {MAX_FRAMES:,} frames, which is the limit")


def check_total(frames: int) -> None:
    """As `check_count`, for several files together."""
    if frames > MAX_FRAMES:
        raise UnreadableImage(f"the files hold over {MAX_FRAMES:,} frames, which is the limit")


def listed(names: Sequence[str], most: int) -> str:
    """The first few, for a message."""
    return ", ".join(names[:most]) + ", …" * (len(names) > most)


def check_shape(shape: tuple[int, int]) -> None:
    height, width = shape
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"it is {width} × {height}; a frame has 1 to {MAX_PIXELS:,} pixels")


@contextmanager
def reading_file(name: object) -> Iterator[None]:
    """Turns any decoder's error into one that names the file."""
    try:
        yield
    except NeedsOption as error:
        raise NeedsOption(f"cannot read {name}: {error}") from None
    except (MemoryError, UnreadableImage):
        raise
    except Exception as error:  # each decoder has errors of its own for a damaged file
        reason = getattr(error, "strerror", None) or error
        raise UnreadableImage(f"cannot read {name}: {reason}") from error


def empty_frame(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """On whole huge pages if it is large. Faults on the small pages at a frame's ends would
    otherwise take half as long as reading it.
    """
    size = math.prod(shape) * dtype.itemsize
    if size < 2 * _HUGE_PAGE_BYTES:
        return np.empty(shape, dtype)
    room = np.empty(size + 2 * _HUGE_PAGE_BYTES, np.uint8)
    start = -room.ctypes.data % _HUGE_PAGE_BYTES
    return room[start : start + size].view(dtype).reshape(shape)


def read_block(path: Path, offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    """An array that lies uncompressed in a file."""
    pixels = empty_frame(shape, dtype)
    with path.open("rb") as file:
        file.seek(offset)
        if file.readinto(pixels.reshape(-1).view(np.uint8).data) < pixels.nbytes:
            raise ValueError("the file is cut short")
    return pixels
