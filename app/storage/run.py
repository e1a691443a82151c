"""A run on disk: what `run.json` holds, and reading it."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, groupby, product
from pathlib import Path
from typing import Literal
from uuid import UUID

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from unlensed.app.acquisition.plan import Plan
from unlensed.app.acquisition.references import ReferenceKind
from unlensed.app.errors import explain
from unlensed.app.profile import Profile
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.light.protocol import COLOURS, Colour

FORMAT_VERSION = 1
MANIFEST, JOURNAL, LOCK, PSF = "run.json", "journal.jsonl", ".lock", "psf.tif"
COMPANION = "run.companion.ome"
Status = Literal["recording", "complete", "aborted", "failed"]
_FILE_NAME = r"^[\w-][\w.-]*$"


class FrameRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    file: str = Field(pattern=_FILE_NAME)
    time_point: int
    z_commanded_um: float | None
    z_measured_um: float | None
    time: datetime
    exposure_s: float | None
    gain_db: float | None
    camera_frame: int
    phase: int | None = None
    """Which of the profile's phases, from 0, if the mask is changed between exposures."""
    colour: Colour | None = None


@dataclass(frozen=True)
class Place:
    """Where a frame belongs in its run."""

    time_point: int
    z_commanded_um: float | None = None
    z_measured_um: float | None = None
    phase: int | None = None
    colour: Colour | None = None


class ReferenceRecord(BaseModel):
    file: str = Field(pattern=_FILE_NAME)
    capture: Capture


class Layout(BaseModel):
    """What all frames of a run share."""

    capture: Capture
    shape: tuple[int, ...]
    dtype: str
    full_scale: float | None
    bayer: str | None
    black_level: float | None = None
    """As the camera gave it for the first frame."""

    def fits(self, other: "Layout") -> bool:
        """Some cameras measure their black level anew for each frame."""
        return dict(self, black_level=None) == dict(other, black_level=None)


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    id: UUID
    status: Status
    message: str = ""
    software_version: str
    bench: Profile
    camera: str
    plan: Plan
    heights_um: tuple[float, ...]
    """The plan's heights as stage z. Empty if the stage was not to move."""
    layout: Layout | None = None
    references: dict[ReferenceKind, ReferenceRecord] = Field(default_factory=dict)
    frames: list[FrameRecord] = Field(default_factory=list)

    def stacks(self) -> list[list[FrameRecord]]:
        return [list(stack) for _, stack in groupby(self.frames, lambda frame: frame.time_point)]

    def whole_stacks(self) -> list[list[FrameRecord]]:
        return [stack for stack in self.stacks() if len(stack) == self.stack_size]

    @property
    def stack_size(self) -> int:
        return self.plan.stack_size * len(exposures_of(self.bench, self.plan))

    def name_of(self, frame: FrameRecord) -> str | None:
        """Its mask and colour, if it has either."""
        fza, phase = self.bench.fza, frame.phase
        mask = f"{fza.phases_deg[phase]:g}°" if fza and phase is not None else None
        return " ".join(filter(None, (mask, frame.colour))) or None

    @property
    def pitch_um(self) -> float:
        return self.bench.optics.pitch_um * (self.layout.capture.binning if self.layout else 1)


def exposures_of(bench: Profile, plan: Plan) -> list[tuple[int | None, Colour | None]]:
    """The mask and the colour of each frame at one height."""
    masks = range(len(bench.fza.phases_deg)) if bench.fza and bench.fza.changes_mask else [None]
    return list(product(masks, COLOURS if plan.colour else [None]))


def read_manifest(folder: Path) -> Manifest:
    """With every finished frame, even if the program that recorded it was killed."""
    # The journal first: a recorder that ends in between has put its frames in the manifest.
    journal: list[bytes] = []
    with suppress(FileNotFoundError):
        journal = (folder / JOURNAL).read_bytes().splitlines()
    try:
        values = json.loads((folder / MANIFEST).read_text("utf-8-sig"))
        if isinstance(values, dict) and values.get("format_version") != FORMAT_VERSION:
            raise ValueError(
                f"format_version {values.get('format_version')} needs a newer Unlensed"
            )
        manifest = Manifest.model_validate(values)
    except FileNotFoundError:
        inner = next(chain(folder.glob(f"*/{MANIFEST}"), folder.glob("*/result.json")), None)
        hint = f"; give the folders in it, such as {inner.parent}" if inner else ""
        raise ValueError(f"{folder} is not a run: it has no {MANIFEST}{hint}") from None
    except ValueError as error:
        raise ValueError(f"cannot read {folder / MANIFEST}: {explain(error)}") from None
    listed = {frame.file for frame in manifest.frames}
    for line in journal:
        with suppress(ValidationError):  # the last line may be cut short
            frame = FrameRecord.model_validate_json(line)
            # A frame is journalled just before its file appears.
            if frame.file not in listed and (folder / frame.file).exists():
                manifest.frames.append(frame)
    if manifest.status == "recording" and not _is_being_recorded(folder):
        manifest.status, manifest.message = "failed", "the recording program ended unexpectedly"
    return manifest


def _is_being_recorded(folder: Path) -> bool:
    if not (folder / LOCK).exists():
        return False
    try:
        with FileLock(folder / LOCK, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy
        return False
