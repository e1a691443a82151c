"""A run on disk: what `run.json` holds, and reading it."""

import math
import os
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Literal, Self
from uuid import UUID

import numpy as np
from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from unlensed.app.bench.profile import Profile
from unlensed.app.bench.references import ReferenceKind
from unlensed.app.runs.plan import Plan
from unlensed.app.runs.shots import Light
from unlensed.app.storage.records import read_json, reading_record
from unlensed.app.storage.whole_files import ends_with_mark, is_whole_tiff
from unlensed.drivers.camera.protocol import Capture

FORMAT_VERSION = 1
MANIFEST, JOURNAL, LOCK = "run.json", "journal.jsonl", ".lock"
COMPANION = "run.companion.ome"
Status = Literal["recording", "complete", "aborted", "failed"]
MISSING = "missing, empty or short"
_FILE_NAME = r"^[\w-][\w.-]*$"


class FrameRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    file: str = Field(pattern=_FILE_NAME)
    time_point: int
    z_commanded_um: FiniteFloat | None
    z_measured_um: FiniteFloat | None
    time: AwareDatetime
    exposure_s: float | None
    gain_db: float | None
    camera_frame: int
    phase: int | None = Field(None, ge=0)
    """Which of the profile's phases, from 0, if the mask is changed between exposures."""
    colour: Light | None = None
    index: dict[str, int] = Field(default_factory=dict)
    """Its place, from 0, on each of the setup's own axes."""
    file_bytes: int | None = None
    """Runs that give it also end each file with a mark."""


class ReferenceRecord(BaseModel):
    file: str = Field(pattern=_FILE_NAME)
    capture: Capture


class Layout(BaseModel):
    """What all frames of a run share."""

    capture: Capture
    shape: tuple[PositiveInt, ...] = Field(min_length=2, max_length=3)
    dtype: str
    full_scale: float | None
    bayer: str | None
    black_level: float | None = None
    """As the camera gave it for the first frame."""

    @field_validator("dtype")
    @classmethod
    def _check_dtype(cls, name: str) -> str:
        if name not in np.sctypeDict:
            raise ValueError(f"{name!r} is not a type of pixel")
        return name

    @property
    def pixel_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def fits(self, other: "Layout") -> bool:
        """Some cameras measure their black level anew for each frame."""
        return dict(self, black_level=None) == dict(other, black_level=None)


class Ending(BaseModel):
    """The journal's last line, if `run.json` could not be replaced when the run ended."""

    status: Status
    message: str


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    id: UUID
    status: Status
    message: str = ""
    software_version: str
    bench: Profile
    camera: str
    sensor_shape: tuple[PositiveInt, PositiveInt] | None = None
    """The whole sensor's height and width in binned pixels, which places a region on it."""
    plan: Plan
    heights_um: tuple[float, ...]
    """The plan's heights as stage z. Empty if the stage was not to move."""
    black_frames: bool = False
    """Whether each mask's exposures end with one with the light off."""
    layout: Layout | None = None
    references: dict[ReferenceKind, ReferenceRecord] = Field(default_factory=dict)
    frames: list[FrameRecord] = Field(default_factory=list)
    missing: list[FrameRecord] = Field(default_factory=list)
    """Frames that were taken, but whose files are gone, empty or short."""

    @model_validator(mode="after")
    def _check_frames(self) -> Self:
        if self.frames and not self.layout:
            raise ValueError("it lists frames, but no layout")
        masks, axes = len(self.bench.setup.mask_phases_deg), self.bench.setup.axes
        for frame in self.frames:
            if frame.phase is not None and frame.phase >= masks:
                raise ValueError("a frame has a phase that its bench lacks")
            if any(not 0 <= n < len(axes.get(axis, ())) for axis, n in frame.index.items()):
                raise ValueError("a frame lies off the axes of its bench")
        if len(self.heights_um) != self.plan.moves * self.plan.stack_size:
            raise ValueError("its heights are not those of its plan")
        return self

    def by_time_point(self) -> dict[int, list[FrameRecord]]:
        """One that has lost all its frames is empty, so that the later ones keep their numbers."""
        numbers = sorted({frame.time_point for frame in chain(self.frames, self.missing)})
        stacks: dict[int, list[FrameRecord]] = {number: [] for number in numbers}
        for frame in self.frames:
            stacks[frame.time_point].append(frame)
        return stacks

    def stacks(self) -> list[list[FrameRecord]]:
        return list(self.by_time_point().values())

    def whole_stacks(self) -> list[list[FrameRecord]]:
        size = self.stack_size
        return [stack for stack in self.stacks() if len(stack) == size]

    def usable_stacks(self) -> list[list[FrameRecord]]:
        """The whole ones or, if there is none, the longest."""
        return self.whole_stacks() or [max(self.stacks(), key=len)]

    @property
    def stacks_lacking(self) -> int:
        return max(self.plan.frame_count // self.plan.stack_size - len(self.whole_stacks()), 0)

    @property
    def stack_size(self) -> int:
        return self.plan.stack_size * self.shots_per_height

    @property
    def shots_per_height(self) -> int:
        return self.plan.shots_per_height(self.bench.setup, self.black_frames)

    @property
    def channels(self) -> list[tuple[int | None, Light | None]]:
        return self.plan.channels(self.bench.setup, self.black_frames)

    def name_of(self, frame: FrameRecord) -> str | None:
        """What tells it from the other frames at its height, such as `90° red`."""
        setup = self.bench.setup
        labels = [setup.axes[axis][number] for axis, number in frame.index.items()]
        mask = None if frame.phase is None else f"{setup.mask_phases_deg[frame.phase]:g}°"
        return " ".join(filter(None, (*labels, mask, frame.colour))) or None

    def distances_um(self, frames: list[FrameRecord]) -> list[float] | None:
        """Each frame's distance from the sample, if the stage sets it and its place was known."""
        if not self.bench.setup.has_heights:
            return None
        if self.bench.stage and any(frame.z_measured_um is None for frame in frames):
            return None
        return [self.bench.distance_at(frame.z_measured_um) for frame in frames]

    @property
    def pitch_um(self) -> float:
        return self.bench.optics.pitch_um * (self.layout.capture.binning if self.layout else 1)


def is_run_file(path: Path) -> bool:
    """Whether it stands for the run that it lies in."""
    return path.name == MANIFEST or path.match("run*.companion.ome")


def read_manifest(folder: Path, *, thorough: bool = False) -> Manifest:
    """With every frame that is whole, however the recording ended.

    Files are judged by their size. They are also looked into if `thorough`, or if the run was
    never closed.
    """
    # The journal first: a recorder that ends in between has put its frames in the manifest.
    journal: list[bytes] = []
    with suppress(FileNotFoundError):
        journal = (folder / JOURNAL).read_bytes().splitlines()
    try:
        with reading_record(folder / MANIFEST):
            manifest = Manifest.model_validate(read_json(folder / MANIFEST, FORMAT_VERSION))
    except FileNotFoundError:
        if not folder.exists():
            raise ValueError(f"{folder} does not exist") from None
        inner = next(chain(folder.glob(f"*/{MANIFEST}"), folder.glob("*/result.json")), None)
        hint = f"; give the folders in it, such as {inner.parent}" if inner else ""
        raise ValueError(f"{folder} is not a run: it has no {MANIFEST}{hint}") from None
    sizes = _file_sizes(folder)
    _add_journal(manifest, journal, sizes)
    if abandoned := manifest.status == "recording" and not _is_being_recorded(folder):
        manifest.status, manifest.message = "failed", "the recording program ended unexpectedly"
    _set_aside_missing(manifest, folder, sizes, thorough=thorough or abandoned)
    return manifest


def _file_sizes(folder: Path) -> dict[str, int]:
    sizes = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):  # a recorder's `.part`, or a dead link
                sizes[entry.name] = entry.stat().st_size
    return sizes


def _add_journal(manifest: Manifest, journal: list[bytes], sizes: dict[str, int]) -> None:
    listed = {frame.file for frame in chain(manifest.frames, manifest.missing)}
    for line in journal if manifest.layout else ():
        with suppress(ValidationError):  # the last lines may be cut short
            frame = FrameRecord.model_validate_json(line)
            # A frame is journalled just before its file appears.
            if frame.file not in listed and frame.file in sizes:
                manifest.frames.append(frame)
    if journal and manifest.status == "recording":
        with suppress(ValidationError):
            ending = Ending.model_validate_json(journal[-1])
            manifest.status, manifest.message = ending.status, ending.message


def _set_aside_missing(
    manifest: Manifest, folder: Path, sizes: dict[str, int], *, thorough: bool
) -> None:
    if not (manifest.layout and manifest.frames):
        return
    usual = max(manifest.layout.pixel_bytes + 1, *(sizes.get(x.file, 0) for x in manifest.frames))

    def is_whole(frame: FrameRecord) -> bool:
        if sizes.get(frame.file) == (frame.file_bytes or usual):
            if not thorough:
                return True
            if frame.file_bytes:
                return ends_with_mark(folder / frame.file)
        return is_whole_tiff(folder / frame.file)  # another program may have saved it anew

    taken, manifest.frames = manifest.frames, []
    for frame in taken:
        (manifest.frames if is_whole(frame) else manifest.missing).append(frame)
    if lost := len(taken) - len(manifest.frames):
        fault = f"{lost} of its {len(taken)} frames {'are' if lost > 1 else 'is'} {MISSING}"
        manifest.message = "; ".join(filter(None, [manifest.message, fault]))
        if manifest.status == "complete" and manifest.stacks_lacking:
            manifest.status = "failed"


def _is_being_recorded(folder: Path) -> bool:
    if not (folder / LOCK).exists():
        return False
    from filelock import FileLock, Timeout  # slow to import

    try:
        with FileLock(folder / LOCK, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy
        return False
