"""Image files, videos and folders of images as a source of frames."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from unlensed.app.bench.references import ReferenceKind
from unlensed.app.frames.colours import as_told
from unlensed.app.frames.frames import FRAME, Choice, Frames
from unlensed.app.frames.stack import Exposure, Stack
from unlensed.app.frames.wavelengths import with_wavelengths
from unlensed.app.runs.shots import CHANNEL, HEIGHT, POSITION, TIME, Index
from unlensed.drivers.image_files import FileSeries, Intent
from unlensed.drivers.image_files.reading import Reading
from unlensed.reconstruction.version import software_version


class FileFrames(Frames):
    """The files' frames on the axes that they state, or that `reading` and `intent` give them."""

    def __init__(self, paths: Sequence[Path], reading: Reading, intent: Intent) -> None:
        self.reading, self._intent = reading, intent
        self.files = files = self._opened(paths)
        self._along = FRAME if files.question else HEIGHT
        sizes = {POSITION: files.positions, CHANNEL: len(files.channels)}
        sizes = {axis: size for axis, size in sizes.items() if size > 1}
        super().__init__(paths, {TIME: files.time_points, self._along: files.depth, **sizes})
        self.times_s, self.channels_are_lights = files.times_s, bool(intent.wavelengths_um)
        self._variant = lru_cache(maxsize=2)(lambda *how: type(self)(paths, *how))

    def read_as(self, reading: Reading, intent: Intent) -> "FileFrames":
        reading = self.reading.model_copy(update=reading.model_dump(exclude_none=True))
        same = (reading, intent) == (self.reading, self._intent)
        return self if same else self._variant(reading, intent)

    def locate(self, choice: Choice, together: Collection[str]) -> dict[str, int]:
        """The channel was chosen as the files were opened, and so was the default position."""
        position = choice.get(POSITION) or self.reading.position
        return super().locate({**choice, CHANNEL: None, POSITION: position}, together)

    def stack(self, index: Index) -> Stack:
        if (position := index.get(POSITION, 0) + 1) != (self.reading.position or 1):
            return self.read_as(Reading(position=position), self._intent).stack(index)
        stack = as_told(self._stack(index), self.reading, chosen=self._has_chosen_colour)
        as_they_are = self.profile or self.files.is_colour or self.reading.channel
        if as_they_are or not self._intent.wavelengths_um:
            return stack
        return with_wavelengths(stack, self._intent)

    def origin(self, index: Index) -> dict[str, Any]:
        stated = self.times_s
        return super().origin(index) | {
            **({"time_s": stated[index[TIME]]} if stated and self.time_points > 1 else {}),
            "reading": self.reading.model_dump(exclude_none=True),
            "intent": asdict(self._intent),
        }

    def metadata(self) -> dict[str, Any]:
        """An exported result keeps its own record."""
        if "method" in (record := self.files.record or {}):
            return record
        stack = self.stack(self.locate({}, ()))
        sensor = {"bayer": stack.bayer, "black_level": stack.black_level}
        return {"software_version": software_version(), **super().metadata(), **sensor}

    def gap_after_s(self, time_point: int, number: int) -> float | None:
        if self.times_s and self.files.depth == 1 and time_point + 1 < self.time_points:
            return self.times_s[time_point + 1] - self.times_s[time_point]
        return None

    @property
    def _has_chosen_colour(self) -> bool:
        return self.files.is_colour or len(self.files.channel_names) > 1

    def _opened(self, paths: Sequence[Path]) -> FileSeries:
        return FileSeries(paths, self.reading, self._intent)

    def _stack(self, index: Index) -> Stack:
        files, record = self.files, self.files.record or {}
        sensor, names = files.sensor, files.channel_names
        images = [
            Exposure(
                image.name,
                image.shape,
                image.read,
                {TIME: index[TIME], self._along: height, CHANNEL: channel or 0},
                label=None if channel is None else _label(names[channel]),
            )
            for height in range(files.depth)
            for channel in files.channels
            for image in [files.image(index[TIME], height, channel)]
        ]
        return Stack(
            images,
            self.paths[0].name,
            self.origin(index),
            files.pitch_um,
            bayer=sensor.bayer or record.get("bayer"),
            black_level=sensor.black_level or record.get("black_level", 0.0),
            full_scale=files.white_level or math.inf,
            references={
                x: files.references[x].read
                for x in get_args(ReferenceKind)
                if x in files.references
            },
            notes=[*files.notes, *sensor.notes],
            heights_um=files.heights_um(index[TIME]),
            reading=self.reading,
            question=files.question,
            is_of_movie=files.time_points > 1 and files.depth == 1,
            is_result="method" in record,
            bayer_is_guessed=sensor.bayer_is_guessed,
        )


def _label(channel: str) -> str:
    return f"channel {channel}" if channel.isdigit() else channel
