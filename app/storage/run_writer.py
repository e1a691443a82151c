"""Writing a run so that every finished frame survives whatever ends it."""

import math
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from unlensed.app.acquisition.references import ReferenceKind
from unlensed.app.storage import ome
from unlensed.app.storage.files import appearing_whole, checked_new, replace_text
from unlensed.app.storage.run import (
    COMPANION,
    JOURNAL,
    LOCK,
    MANIFEST,
    PSF,
    FrameRecord,
    Layout,
    Manifest,
    Place,
    ReferenceRecord,
    Status,
)
from unlensed.drivers.camera.protocol import Frame
from unlensed.drivers.device import DeviceError

_ALWAYS_LIST_FIRST = 100
_RESERVE = ".reserve"
_BYTES_PER_RECORD = 400


def layout_of(frame: Frame) -> Layout:
    return Layout(
        capture=frame.capture,
        shape=frame.pixels.shape,
        dtype=frame.pixels.dtype.name,
        full_scale=frame.full_scale if math.isfinite(frame.full_scale) else None,
        bayer=frame.bayer,
        black_level=frame.black_level,
    )


class RunWriter:
    """Holds the run's lock, from `create` or `reopen` until `close`."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self._lock = FileLock(folder / LOCK, timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise FileExistsError(f"{folder} is being recorded by another program") from None

    @classmethod
    def create(
        cls, folder: Path, manifest: Manifest, references: dict[ReferenceKind, Frame]
    ) -> Self:
        folder = checked_new(folder)
        folder.mkdir(parents=True, exist_ok=True)
        writer = cls(folder, manifest)
        if (folder / MANIFEST).exists():  # another program began and ended since the check
            raise FileExistsError(f"{folder} already exists; choose a new folder")
        for kind, frame in references.items():
            record = ReferenceRecord(file=f"{kind}.ome.tif", capture=frame.capture)
            pitch_um = manifest.bench.optics.pitch_um * frame.capture.binning
            with appearing_whole(folder / record.file) as part:
                ome.write_image(part, frame.pixels, pitch_um)
            manifest.references[kind] = record
        if (fza := manifest.bench.fza) and fza.psf:
            shutil.copyfile(fza.psf, folder / PSF)
        writer._begin()
        return writer

    @classmethod
    def reopen(cls, folder: Path, manifest: Manifest) -> Self:
        writer = cls(folder, manifest)
        manifest.status, manifest.message = "recording", ""
        writer._begin()
        return writer

    def add(self, frame: Frame, place: Place) -> None:
        manifest, layout = self.manifest, layout_of(frame)
        if manifest.layout is None:
            manifest.layout = layout
            self._list_frames()
        elif not layout.fits(manifest.layout):
            raise DeviceError("the camera's frames changed size, format or settings during the run")
        record = FrameRecord(
            file=f"frame_{len(manifest.frames):06d}.ome.tif",
            **vars(place),
            time=datetime.fromtimestamp(frame.time_s, UTC),
            exposure_s=frame.capture.exposure_s,
            gain_db=frame.capture.gain_db,
            camera_frame=frame.number,
        )
        if (path := self.folder / record.file).exists():
            raise FileExistsError(f"{path} already exists")
        with appearing_whole(path) as part:
            ome.write_frame(part, frame.pixels, manifest, record)
            self._journal.write(record.model_dump_json().encode() + b"\n")
            self._journal.flush()
        manifest.frames.append(record)

    def list_frames_if_due(self) -> None:
        """For other programs. It takes longer as the run grows, so it is done ever more rarely."""
        count = len(self.manifest.frames)
        if count <= _ALWAYS_LIST_FIRST or count >= 2 * self._listed:
            with suppress(PermissionError):  # a viewer on Windows holds it; the journal suffices
                self._list_frames()

    def close(self, status: Status, message: str = "") -> None:
        self.manifest.status, self.manifest.message = status, message
        try:
            with suppress(OSError):
                self._journal.close()
            (self.folder / _RESERVE).unlink(missing_ok=True)
            self._list_frames()
            (self.folder / JOURNAL).unlink()
        finally:
            self._lock.release()
            with suppress(OSError):
                (self.folder / LOCK).unlink()

    def _begin(self) -> None:
        self._list_frames()
        # Given back at the end, so that even a full disk has room for the run's true status.
        records = min(self.manifest.plan.frame_count, 20_000)
        (self.folder / _RESERVE).write_bytes(bytes(2**18 + 2 * _BYTES_PER_RECORD * records))
        self._journal = (self.folder / JOURNAL).open("wb")

    def _list_frames(self) -> None:
        self._listed = len(self.manifest.frames)
        replace_text(self.folder / MANIFEST, self.manifest.model_dump_json(indent=1))
        if self.manifest.frames:
            replace_text(self.folder / COMPANION, ome.companion_xml(self.manifest))
