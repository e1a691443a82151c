"""Files as a series of stacks, at one position and in one channel."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files.axes import SAMPLE, Intent, NamedAxes
from unlensed.drivers.image_files.file_lists import FileList, files_of
from unlensed.drivers.image_files.names import expanded, in_series_order
from unlensed.drivers.image_files.planes import (
    CHANNEL,
    HEIGHT,
    POSITION,
    TIME,
    Index,
    UnreadableImage,
)
from unlensed.drivers.image_files.reading import AS_STATED, Reading
from unlensed.drivers.image_files.sensor import Sensor, sensor_of
from unlensed.drivers.image_files.stored_image import StoredImage
from unlensed.drivers.light.protocol import COLOURS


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
        self._axes = NamedAxes(self._list, reading, intent)
        self.name, self.question = self._list.name, self._axes.question
        self.notes += self._axes.notes
        self._position = self._chosen_position()
        self._channel, self._sample = self._chosen_channel()

    @property
    def time_points(self) -> int:
        return self._axes.count(TIME)

    @property
    def depth(self) -> int:
        return self._axes.count(HEIGHT)

    @property
    def positions(self) -> int:
        return max(self._list.positions, self._axes.count(POSITION))

    @property
    def channel_names(self) -> list[str]:
        count, names = self._axes.count(CHANNEL), self._planes.channel_names
        return list(names) if len(names) == count else [str(k + 1) for k in range(count)]

    @property
    def channels(self) -> Sequence[int | None]:
        """Those that a stack takes in, for `image`."""
        count = self._axes.count(CHANNEL)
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
        return self._axes.count(SAMPLE) > 1 or self._has_colour_channels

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
        frame = self.image(0, 0).read()
        self._first_frame[self._indices(0, 0, None)] = frame  # saves decoding it twice
        return sensor_of(frame, self._planes, self.reading, self.name, is_colour=self.is_colour)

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
        if self._axes.letters[-1] != SAMPLE:
            return pixels[..., sample]
        return pixels[..., self._sample] if self._sample is not None and pixels.ndim > 2 else pixels

    def _index(self, time_point: int, height: int, channel: int) -> Index:
        """Axes that share a letter count on from one another, like digits."""
        left = {TIME: time_point, HEIGHT: height, CHANNEL: channel, POSITION: self._position}
        left[SAMPLE] = 0
        index = []
        for letter, size in zip(
            reversed(self._axes.letters), reversed(self._axes.sizes), strict=True
        ):
            left[letter], at = divmod(left[letter], size)
            index.append(at)
        return tuple(reversed(index))

    def _along(self, letter: str, values: np.ndarray, time_point: int) -> list[float]:
        values = np.broadcast_to(np.asarray(values)[..., None], self._axes.sizes)
        index = self._index(time_point, 0, self._channel or 0)
        key = [
            slice(None) if x == letter else at
            for x, at in zip(self._axes.letters, index, strict=True)
        ]
        return [float(each) for each in np.ravel(values[tuple(key)])]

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
    def _has_colour_channels(self) -> bool:
        return self._axes.count(CHANNEL) == 3 and self._planes.names_colours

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
        has_samples = self._axes.count(SAMPLE) > 1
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
