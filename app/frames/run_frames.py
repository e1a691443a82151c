"""A run on disk as a source of frames."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.bench.profile import Profile
from unlensed.app.bench.references import ReferenceKind, matching_part
from unlensed.app.frames.colours import as_told
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.stack import Exposure, Stack
from unlensed.app.runs.manifest import MISSING, FrameRecord, read_manifest
from unlensed.app.runs.shots import CHANNEL, HEIGHT, TIME, Index
from unlensed.app.storage.whole_files import ends_with_mark, marked_pixels
from unlensed.drivers.image_files import Intent, list_images
from unlensed.drivers.image_files.reading import AS_STATED, Reading


class RunFrames(Frames):
    profile: Profile
    _reading = AS_STATED
    """Only its Bayer pattern and its colour bear on a run."""

    def __init__(self, folder: Path, *, thorough: bool = False) -> None:
        self.folder, self.manifest = folder, read_manifest(folder, thorough=thorough)
        manifest = self.manifest
        if not (manifest.frames and manifest.layout):
            why = ": ".join(filter(None, [manifest.status, manifest.message]))
            raise ValueError(f"{folder} holds no frames ({why})")
        self.profile, self._layout, setup = manifest.bench, manifest.layout, manifest.bench.setup
        self._stack_size = manifest.stack_size
        self._channels = manifest.channels
        by_time_point = manifest.by_time_point()
        self._records = list(by_time_point.values())
        sizes = {TIME: len(self._records), HEIGHT: manifest.plan.stack_size}
        sizes |= {axis: len(labels) for axis, labels in setup.axes.items()}
        super().__init__([folder], sizes | {CHANNEL: len(self._channels)})
        self.labels.update(setup.axes)
        self.channels_are_lights = manifest.plan.colour
        places = {number: place for place, number in enumerate(by_time_point)}
        self.usable = [places[stack[0].time_point] for stack in manifest.usable_stacks()]
        self._missing: dict[int, list[str]] = {}
        for frame in manifest.missing:
            self._missing.setdefault(places[frame.time_point], []).append(frame.file)

    def read_as(self, reading: Reading, intent: Intent) -> "RunFrames":
        for key in reading.model_dump(exclude_none=True, exclude={"position", "channel", "bayer"}):
            raise ValueError(
                f"--{key.replace('_', '-')} is for image files, and does not apply to a run"
            )
        colour = (
            reading.channel if reading.colour is not None and CHANNEL not in self.labels else None
        )
        reading = Reading(
            bayer=reading.bayer or self._reading.bayer, channel=colour or self._reading.channel
        )
        if reading == self._reading:
            return self
        frames = copy.copy(self)
        frames._reading, frames._medians = reading, {}
        return frames

    def origin(self, index: Index) -> dict[str, Any]:
        given = {
            "sample": self.manifest.plan.sample,
            "reading": self._reading.model_dump(exclude_none=True),
        }
        return super().origin(index) | {key: value for key, value in given.items() if value}

    def stack(self, index: Index) -> Stack:
        manifest, layout, short = self.manifest, self._layout, self.cut_short(index[TIME])
        images = [
            image
            for image in self._exposures(index[TIME])
            if all(image.index.get(axis) == number for axis, number in index.items())
        ]
        if not images:
            raise ValueError(str(short).lower().rstrip("."))
        parts = {
            kind: matching_part(reference.capture, layout.capture)
            for kind, reference in manifest.references.items()
        }
        stack = Stack(
            images,
            self.folder.name,
            self.origin(index) | {"time": self._records[index[TIME]][0].time.isoformat()},
            manifest.pitch_um,
            self.profile,
            layout.capture,
            layout.bayer,
            self.profile.black_level(layout.black_level),
            layout.full_scale or math.inf,
            references={
                kind: partial(self._read_reference, kind, part)
                for kind, part in parts.items()
                if part
            },
            unapplied=[kind for kind, part in parts.items() if not part],
            files={name: self.folder / name for name in self.profile.setup.files},
            notes=[short] if short else [],
            sensor_shape=manifest.sensor_shape,
        )
        return as_told(stack, self._reading)

    @property
    def is_time_lapse(self) -> bool:
        plan = self.manifest.plan
        return plan.frame_count > plan.stack_size or self.time_points > 1

    @property
    def finished(self) -> Sequence[int]:
        growing = self.manifest.status == "recording" and not self.manifest.whole_stacks()
        return [] if growing else self.usable

    def metadata(self) -> dict[str, Any]:
        return self.manifest.model_dump(mode="json", exclude={"frames", "missing"})

    def cut_short(self, time_point: int) -> str | None:
        if len(frames := self._records[time_point]) == self._stack_size:
            return None
        names = ", ".join(filter(None, map(self.manifest.name_of, frames)))
        has = names or f"{len(frames)} of its {self._stack_size} frames"
        fault = f"was cut short, and has only {has}" if frames else "has no frames"
        if lost := self._missing.get(time_point):
            files = f"{lost[0]} and {len(lost) - 1} more are" if lost[1:] else f"{lost[0]} is"
            fault += f": {files} {MISSING}"
        return f"Time point {time_point + 1} {fault}."

    def has_frames(self, time_point: int) -> bool:
        return bool(self._records[time_point])

    def has_lost_frames(self, time_point: int) -> bool:
        return time_point in self._missing and self._lacks_stacks

    def gap_after_s(self, time_point: int, number: int) -> float | None:
        frames = [frame for stack in self._records[time_point : time_point + 2] for frame in stack]
        if number + 1 >= len(frames):
            return None
        return (frames[number + 1].time - frames[number].time).total_seconds()

    @cached_property
    def _lacks_stacks(self) -> bool:
        return self.manifest.stacks_lacking > 0

    def _exposures(self, time_point: int) -> Iterator[Exposure]:
        records, per_height = self._records[time_point], self._stack_size // self.sizes[HEIGHT]
        distances_um = self.manifest.distances_um(records)
        channels = {channel: number for number, channel in enumerate(self._channels)}
        for number, record in enumerate(records):
            channel, z_um = channels.get((record.phase, record.colour), 0), record.z_commanded_um
            yield Exposure(
                str(self.folder / record.file),
                (self._layout.shape[0], self._layout.shape[1]),
                partial(self._read, record),
                {TIME: time_point, HEIGHT: number // per_height, **record.index, CHANNEL: channel},
                distances_um[number] if distances_um else None,
                record.time,
                record.phase,
                record.colour,
                self.manifest.name_of(record),
                planned_um=None if z_um is None else self.profile.distance_at(z_um),
            )

    def _read(self, record: FrameRecord) -> np.ndarray:
        file, layout = self.folder / record.file, self._layout
        if file.stat().st_size == record.file_bytes:
            if not ends_with_mark(file):
                raise ValueError(f"{file} was never written to its end")
            if layout.dtype in ("uint8", "uint16"):  # nothing to convert or check
                return marked_pixels(file, layout.shape, layout.dtype)
        return list_images(file)[0].read()

    def _read_reference(self, kind: ReferenceKind, part: tuple[slice, slice]) -> np.ndarray:
        return list_images(self.folder / self.manifest.references[kind].file)[0].read()[part]
