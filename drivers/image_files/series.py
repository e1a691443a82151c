"""Files as a series of stacks: which axis is time, which is height, and which channel is taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files.file_lists import FileList, files_of
from unlensed.drivers.image_files.mosaics import apparent_mosaic, apparent_packing
from unlensed.drivers.image_files.names import expanded, in_series_order
from unlensed.drivers.image_files.planes import (
    CHANNEL,
    HEIGHT,
    POSITION,
    TIME,
    UNKNOWN,
    Index,
    NeedsOption,
    UnreadableImage,
)
from unlensed.drivers.image_files.reading import AS_STATED, Reading
from unlensed.drivers.image_files.stored_image import StoredImage
from unlensed.drivers.light.protocol import COLOURS

_SAMPLE = "s"
_LEAST_STEP_UM = 1.0


@dataclass(frozen=True)
class Intent:
    """What the user's other options say of axes that the files leave open."""

    stack: bool = False
    """The frames include a stack, as a step or a plate's phases show."""
    distances_um: tuple[float, ...] = ()
    movie: bool = False
    """They include time points."""
    all_channels: bool = False
    """A stack takes in every channel, unless the user has chosen one."""
    wavelengths_um: tuple[float, ...] = ()
    """Those that its frames were taken in, if there are several."""

    @property
    def depth(self) -> int | None:
        return len(self.distances_um) if len(self.distances_um) > 1 else None


@dataclass(frozen=True)
class Sensor:
    """What the counts mean, as the user, the file or its first frame says."""

    bayer: str | None
    black_level: float | None
    notes: tuple[str, ...] = ()
    bayer_is_guessed: bool = False


class FileSeries:
    """Files, folders or wildcards as time points, each a stack. Pixels are read on demand."""

    def __init__(
        self,
        inputs: Sequence[str | Path],
        reading: Reading = AS_STATED,
        intent: Intent | None = None,
    ) -> None:
        intent = intent or Intent()
        self.reading, self._intent = reading, intent
        given, self.notes = files_of(expanded(inputs))
        self.files = in_series_order(given, intent.distances_um)
        if self.files != given:
            self.notes.append("The files were put in the order of the numbers in their names.")
        self._list = FileList(self.files, reading)
        self._planes = planes = self._list.planes
        self.notes += planes.notes
        self.shape, self.pitch_um = planes.shape, planes.pitch_um
        self.white_level = planes.white_level
        self._first_frame: dict[tuple[Index, ...], np.ndarray] = {}
        self.record: dict[str, Any] | None = planes.record
        self.question: str | None = None
        """What to ask before the stack is taken as one, if nothing says that it is."""
        self._sizes = (*planes.sizes, planes.samples)
        self._axes = self._named_axes()
        self._position = self._chosen_position()
        self._channel, self._sample = self._chosen_channel()

    @property
    def name(self) -> str:
        return str(self.files[0]) + f" and {len(self.files) - 1} more" * (len(self.files) > 1)

    @property
    def time_points(self) -> int:
        return self._count(TIME)

    @property
    def depth(self) -> int:
        return self._count(HEIGHT)

    @property
    def positions(self) -> int:
        return max(self._list.positions, self._count(POSITION))

    @property
    def channel_names(self) -> list[str]:
        count, names = self._count(CHANNEL), self._planes.channel_names
        return list(names) if len(names) == count else [str(k + 1) for k in range(count)]

    @property
    def channels(self) -> Sequence[int | None]:
        """Those that a stack takes in, for `image`."""
        count = self._count(CHANNEL)
        apart = count > 1 and not (self.reading.channel or self._has_colour_channels)
        return range(count) if apart and self._intent.all_channels else [None]

    @property
    def references(self) -> dict[str, StoredImage]:
        """The dark and background frames of a run that Unlensed exported."""
        return {
            kind: StoredImage(f"the {kind} frame of {self.name}", self.shape, read)
            for kind, read in self._planes.references.items()
        }

    @property
    def is_colour(self) -> bool:
        """Whether the file holds colour pictures, of which `reading` may have chosen one colour."""
        return self._count(_SAMPLE) > 1 or self._has_colour_channels

    @cached_property
    def times_s(self) -> list[float] | None:
        """From the first time point, if the files state them."""
        if self._planes.time_s is None:
            return None
        times = self._along(TIME, self._planes.time_s, 0)
        return [each - times[0] for each in times] if np.all(np.diff(times) > 0) else None

    def heights_um(self, time_point: int) -> list[float] | None:
        """As the files state them. Only Unlensed's own exports count them from the sensor."""
        if self._planes.z_um is None:
            return None
        heights = self._along(HEIGHT, self._planes.z_um, time_point)
        return heights if len(set(heights)) == len(heights) else None

    def stack(self, time_point: int, channel: int | None = None) -> list[StoredImage]:
        """Both count from 0. By default the channel is the chosen one."""
        return [self.image(time_point, height, channel) for height in range(self.depth)]

    def image(self, time_point: int, height: int, channel: int | None = None) -> StoredImage:
        indices = self._indices(time_point, height, channel)
        file, number = self._list.file_of(indices[0][:-1])
        name = f"{file} (frame {number})" if number else str(file)
        return StoredImage(name, self.shape, partial(self._decode, indices), self.pitch_um)

    def close(self) -> None:
        """Frees any decoder. Reading on opens it again."""
        if self._planes.release:
            self._planes.release()

    @cached_property
    def sensor(self) -> Sensor:
        """Reads the first frame, to notice what its file fails to say."""
        planes, reading, notes = self._planes, self.reading, []
        bayer, black_level = reading.bayer or planes.bayer, planes.black_level
        frame = self.image(0, 0).read()
        self._first_frame[self._indices(0, 0, None)] = frame  # saves decoding it twice
        if not (reading.pixel_format or self.record) and (formats := apparent_packing(frame)):
            raise NeedsOption(
                f"{self.name} seems to hold a camera's bytes rather than pixels; give "
                f"--pixel-format, such as {formats}, or Mono8 if they are pixels"
            )
        if black_level is None and frame.dtype.kind == "f" and not self.record:
            black_level = _signed_zero(frame)
            if black_level:
                notes.append(
                    f"The counts are negative, so darkness was taken to be {black_level:g}; "
                    "--black-level can say otherwise."
                )
        elif black_level:
            notes.append(f"The file gives its black level as {black_level:g}.")
        guessed = None
        if not (bayer or self.record or self.is_colour):
            guessed = apparent_mosaic(frame, black_level or 0.0)
        if guessed:
            notes.append(
                f"The frames look like a colour sensor's mosaic, {guessed} or {guessed[::-1]}, "
                "and were read as one; --bayer states the pattern, or none."
            )
        bayer = None if bayer == "none" else bayer or guessed
        return Sensor(bayer, black_level, tuple(notes), bool(guessed))

    def _indices(self, time_point: int, height: int, channel: int | None) -> tuple[Index, ...]:
        """Of one plane, or of three that are a picture's colours."""
        channel = self._channel if channel is None else channel
        channels = range(3) if channel is None else [channel]
        return tuple(self._index(time_point, height, each) for each in channels)

    def _decode(self, indices: tuple[Index, ...]) -> np.ndarray:
        if (kept := self._first_frame.pop(indices, None)) is not None:
            return kept
        if len(indices) > 1:
            return np.dstack([self._decode((each,)) for each in indices])
        *index, sample = indices[0]
        pixels = self._planes.read(tuple(index))
        if self._axes[-1] != _SAMPLE:
            return pixels[..., sample]
        return pixels[..., self._sample] if self._sample is not None and pixels.ndim > 2 else pixels

    def _count(self, letter: str) -> int:
        return math.prod(n for x, n in zip(self._axes, self._sizes, strict=True) if x == letter)

    def _index(self, time_point: int, height: int, channel: int) -> Index:
        """Axes that share a letter count on from one another, like digits."""
        left = {TIME: time_point, HEIGHT: height, CHANNEL: channel, POSITION: self._position}
        left[_SAMPLE] = 0
        index = []
        for letter, size in zip(reversed(self._axes), reversed(self._sizes), strict=True):
            left[letter], at = divmod(left[letter], size)
            index.append(at)
        return tuple(reversed(index))

    def _along(self, letter: str, values: np.ndarray, time_point: int) -> list[float]:
        values = np.broadcast_to(np.asarray(values)[..., None], self._sizes)
        index = self._index(time_point, 0, self._channel or 0)
        key = [slice(None) if x == letter else at for x, at in zip(self._axes, index, strict=True)]
        return [float(each) for each in np.ravel(values[tuple(key)])]

    def _named_axes(self) -> str:
        """A letter for each of the planes' axes and, last, for their samples."""
        planes, reading, intent = self._planes, self.reading, self._intent
        axes = [*planes.axes, _SAMPLE]
        if reading.axes:
            return self._told_axes(reading.axes)

        def open_axes() -> list[int]:
            return [axis for axis, letter in enumerate(axes) if letter == UNKNOWN]

        if intent.wavelengths_um and planes.samples == 1 and CHANNEL not in axes:
            self._place_wavelengths(axes)
        if HEIGHT not in axes and (intent.stack or intent.depth):
            for axis in self._height_axes(open_axes()):
                axes[axis] = HEIGHT
        elif axes == [UNKNOWN, _SAMPLE] and self._z_steps_one_way():
            axes[0] = HEIGHT
        only_called_channels = axes == [CHANNEL, _SAMPLE] and not planes.channel_names
        in_colour = bool(intent.wavelengths_um)
        if only_called_channels and intent.movie and not (reading.channel or in_colour):
            axes[0] = TIME
        by_colour = reading.colour is not None
        wanted = {
            TIME: intent.movie,
            POSITION: reading.position and self._list.positions == 1,
            CHANNEL: reading.channel and planes.samples == 1 and not by_colour,
        }
        for letter, is_wanted in wanted.items():
            if is_wanted and letter not in axes and open_axes():
                axes[open_axes()[-1 if letter == CHANNEL else 0]] = letter
        count = math.prod(self._sizes[axis] for axis in open_axes())
        if open_axes() and HEIGHT in axes:
            if TIME not in axes:
                self.notes.append(
                    f"The {count} stacks were taken as time points; --axes can say otherwise."
                )
            return "".join(axes).replace(UNKNOWN, TIME if TIME not in axes else CHANNEL)
        if open_axes():
            self.question = (
                f"nothing says whether the {count} frames are heights or time points; for "
                "time points give --axes t"
            )
        elif only_called_channels and CHANNEL in axes and not (reading.channel or in_colour):
            self.question = (
                f"the file calls its {self._sizes[0]} planes channels; if they are, choose one "
                "with --channel"
            )
        return "".join(axes).replace(UNKNOWN, HEIGHT)

    def _place_wavelengths(self, axes: list[str]) -> None:
        """An open axis that is as long as the wavelengths are many, beside another, is theirs."""
        intent, sizes = self._intent, self._planes.sizes
        unknown = [axis for axis, letter in enumerate(axes) if letter == UNKNOWN]
        if len(sizes) < 2 or (self.reading.bayer or "none") != "none":
            return
        if len(self.files) == math.prod(sizes) == math.prod(sizes[axis] for axis in unknown):
            chosen, letter = [] if intent.movie else unknown, HEIGHT  # their names will tell
        else:
            fitting = [axis for axis in unknown if sizes[axis] == len(intent.wavelengths_um)]
            chosen, letter = fitting[-1:], CHANNEL
        for axis in chosen:
            axes[axis] = letter

    def _height_axes(self, unknown: list[int]) -> list[int]:
        """Those that can be the stack that the user speaks of. Time never is."""
        planes, depth = self._planes, self._intent.depth
        others = []
        if not (self.reading.channel or self._intent.wavelengths_um):
            if CHANNEL in planes.axes and not (self._names_colours or planes.record):
                others.append(planes.axes.index(CHANNEL))
            if planes.samples > 1 and not planes.surely_colour:
                others.append(len(planes.axes))
        choices = [[axis] for axis in (*reversed(unknown), *others)] + [unknown]
        fitting = [x for x in choices if math.prod(self._sizes[axis] for axis in x) == depth]
        return (fitting or choices)[0]

    def _z_steps_one_way(self) -> bool:
        """As in a stack of files that each state their height, and unlike a stage at rest."""
        if self._planes.z_um is None:
            return False
        steps_um = np.diff(np.ravel(self._planes.z_um))
        return bool((steps_um >= _LEAST_STEP_UM).all() or (steps_um <= -_LEAST_STEP_UM).all())

    def _told_axes(self, told: str) -> str:
        planes, letters = self._planes, told.replace("y", "").replace("x", "")
        stated = planes.axes
        if told.startswith("yx"):  # the planes list the axis next to the picture last
            letters = letters[::-1]
        if len(letters) == len(stated) + 1 and planes.samples > 1:
            return letters
        if len(letters) < len(stated) and len(self.files) > 1:  # it describes each file
            others = TIME if TIME not in letters else HEIGHT if HEIGHT not in letters else POSITION
            if len(letters) == 1 and set(stated) == {UNKNOWN} and "y" not in told:
                others = letters
            letters = others * (len(stated) - len(letters)) + letters
        if len(letters) != len(stated):
            raise UnreadableImage(
                f"--axes {told} does not fit {self.name}, whose frames lie on "
                f"{len(stated)} axes of lengths {list(planes.sizes)}"
            )
        return letters + _SAMPLE

    def _chosen_position(self) -> int:
        number = self.reading.position
        if (number or 1) > self.positions:
            has = f"{self.positions} positions" if self.positions > 1 else "one position"
            raise UnreadableImage(f"{self.name} has {has}, so none numbered {number}")
        if self.positions > 1 and not number:
            self.notes.append(
                f"The first of {self.positions} positions was used; --position chooses another."
            )
        return (number or 1) - 1 if self._list.positions == 1 else 0

    @property
    def _names_colours(self) -> bool:
        return tuple(name.lower() for name in self._planes.channel_names) == COLOURS

    @property
    def _has_colour_channels(self) -> bool:
        return self._count(CHANNEL) == 3 and self._names_colours

    def _chosen_channel(self) -> tuple[int | None, int | None]:
        """The index on the channel axis, or None for all as colours; and that of the sample."""
        wanted, names = str(self.reading.channel or ""), self.channel_names
        if not wanted:
            if len(names) > len(self.channels) and not self._has_colour_channels:
                self.notes.append(
                    f"The first of {len(names)} channels was used; --channel chooses another."
                )
            return None if self._has_colour_channels else 0, None
        lowered, numbers = [name.lower() for name in names], range(1, len(names) + 1)
        has_samples = self._count(_SAMPLE) > 1
        wanted, colour = wanted.lower(), self.reading.colour
        if colour is not None and has_samples:
            return 0, colour
        if has_samples and len(names) == 1:
            if wanted in ("1", "2", "3"):
                return 0, int(wanted) - 1
            names = list(COLOURS)
        elif wanted.isdecimal() and int(wanted) in numbers:
            return int(wanted) - 1, None
        elif wanted in lowered:
            return lowered.index(wanted), None
        elif colour is not None and len(names) == 3 and not self._planes.channel_names:
            return colour, None
        elif colour is not None and len(names) == 1:
            return 0, None  # of a mosaic, which the caller splits
        raise UnreadableImage(f"{self.name} has no channel {wanted}, only {', '.join(names)}")


def _signed_zero(frame: np.ndarray) -> float | None:
    """Some programs fit unsigned counts into a signed type, from its lowest number up."""
    rows = frame[:: max(len(frame) // 32, 1)]
    if rows.mean() > -rows.std() or (rows != np.rint(rows)).any():
        return None
    return next((-(2.0**bits) for bits in (7, 15) if rows.min() >= -(2**bits)), None)
