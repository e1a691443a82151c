"""Writing a run so that every finished frame survives whatever ends it."""

import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from unlensed.app.bench.references import ReferenceKind
from unlensed.app.common.errors import explain
from unlensed.app.runs import ome
from unlensed.app.runs.manifest import (
    COMPANION,
    JOURNAL,
    LOCK,
    MANIFEST,
    Ending,
    FrameRecord,
    Layout,
    Manifest,
    ReferenceRecord,
    Status,
)
from unlensed.app.runs.shots import TIME, Shot
from unlensed.app.storage.disk_sync import BackgroundSync, force_file, force_names
from unlensed.app.storage.files import (
    BRIEFLY_S,
    appearing_whole,
    checked_new,
    nearest_existing,
    replace_text,
    unused,
)
from unlensed.app.storage.tiff import write_image
from unlensed.app.storage.write_faults import writing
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


def _as_json(manifest: Manifest) -> str:
    """A frame at a time, as one call for a long run would hold up every other thread."""
    frames = ",".join(f"\n  {frame.model_dump_json()}" for frame in manifest.frames)
    rest = manifest.model_copy(update={"frames": []}).model_dump_json(indent=1)
    return rest.replace('\n "frames": []', f'\n "frames": [{frames}\n ]')


class RunWriter:
    """Holds the run's lock, from `create` or `reopen` until `close`."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self._lock = FileLock(folder / LOCK, timeout=0, thread_local=False)
        with writing(folder, folder):
            try:
                self._lock.acquire()
            except Timeout:
                raise FileExistsError(f"{folder} is being recorded by another program") from None
        # A power cut can leave files that no record lists. They are passed over, not replaced.
        names = (f"frame_{n:06d}.ome.tif" for n in count(len(manifest.frames)))
        listed = {frame.file for frame in (*manifest.frames, *manifest.missing)}
        self._names = (x for x in names if x not in listed and not (folder / x).exists())

    @classmethod
    def create(
        cls, folder: Path, manifest: Manifest, references: dict[ReferenceKind, Frame]
    ) -> Self:
        folder = checked_new(folder)
        with writing(folder, nearest_existing(folder)):
            folder.mkdir(parents=True, exist_ok=True)
        force_names(folder.parent)
        writer = cls(folder, manifest)
        if (folder / MANIFEST).exists():  # another program began and ended since the check
            writer._release()
            raise FileExistsError(f"{folder} already exists; choose a new folder")
        with writer._beginning():
            for kind, frame in references.items():
                record = ReferenceRecord(file=f"{kind}.ome.tif", capture=frame.capture)
                pitch_um = manifest.bench.optics.pitch_um * frame.capture.binning
                with appearing_whole(folder / record.file) as part:
                    write_image(part, frame.pixels, pitch_um)
                    force_file(part)
                manifest.references[kind] = record
            for name, path in manifest.bench.setup.files.items():
                shutil.copyfile(path, folder / name)
                force_file(folder / name)
        return writer

    @classmethod
    def reopen(cls, folder: Path, manifest: Manifest) -> Self:
        writer = cls(folder, manifest)
        with writer._beginning():
            manifest.status, manifest.message = "recording", ""
        return writer

    def add(self, frame: Frame, shot: Shot) -> None:
        manifest, layout = self.manifest, layout_of(frame)
        if manifest.layout is None:
            manifest.layout = layout
            self._list_frames()
        elif not layout.fits(manifest.layout):
            raise DeviceError("the camera's frames changed size, format or settings during the run")
        record = FrameRecord(
            file=next(self._names),
            time_point=shot.index[TIME],
            z_commanded_um=shot.z_um,
            z_measured_um=shot.z_measured_um,
            phase=shot.mask,
            colour=shot.light,
            index={axis: shot.index[axis] for axis in manifest.bench.setup.axes},
            time=datetime.fromtimestamp(frame.time_s, UTC),
            exposure_s=frame.capture.exposure_s,
            gain_db=frame.capture.gain_db,
            camera_frame=frame.number,
        )
        with appearing_whole(path := self.folder / record.file) as part:
            ome.write_frame(part, frame.pixels, manifest, record)
            self._note(record := record.model_copy(update={"file_bytes": part.stat().st_size}))
        manifest.frames.append(record)
        self._sync.add(path)

    def check(self) -> None:
        """Raises if the disk has refused a frame after taking it."""
        with writing(self.folder, self.folder):
            self._sync.check()

    def settle(self) -> None:
        """Returns once every frame is on the disk itself. No more can be added."""
        self._sync.finish()

    def list_frames_if_due(self) -> None:
        """For other programs. It takes longer as the run grows, so it is done ever more rarely."""
        count = len(self.manifest.frames)
        if count <= _ALWAYS_LIST_FIRST or count >= 2 * self._listed:
            with suppress(PermissionError):  # a viewer on Windows holds one; the journal suffices
                self._list_frames(waits_s=())
                self._write_companion(self.folder / COMPANION, waits_s=())

    def close(self, status: Status, message: str = "") -> None:
        """A viewer that holds one of the run's files open cannot make this fail."""
        manifest = self.manifest
        manifest.status, manifest.message = status, message
        try:
            self.settle()
            with suppress(OSError):
                (self.folder / _RESERVE).unlink()
            self._close_companion()
            try:
                self._list_frames()
            except OSError:
                self._note(Ending(status=status, message=manifest.message))
                force_file(self.folder / JOURNAL)
            else:
                with suppress(OSError):
                    self._journal.close()
                with suppress(OSError):
                    (self.folder / JOURNAL).unlink()
        finally:
            with suppress(OSError):
                self._journal.close()
            self._release()

    @contextmanager
    def _beginning(self) -> Iterator[None]:
        try:
            with writing(self.folder, self.folder):
                yield
                # Given back at the end, so that even a full disk has room for the true status.
                records = min(self.manifest.plan.frame_count, 20_000)
                (self.folder / _RESERVE).write_bytes(bytes(2**18 + 2 * _BYTES_PER_RECORD * records))
                self._list_frames()
                self._journal = (self.folder / JOURNAL).open("wb")
        except BaseException:
            with suppress(OSError):
                (self.folder / _RESERVE).unlink()
            self._release()
            raise
        self._sync = BackgroundSync(self.folder / JOURNAL)

    def _release(self) -> None:
        self._lock.release()
        with suppress(OSError):
            (self.folder / LOCK).unlink()

    def _note(self, entry: FrameRecord | Ending) -> None:
        self._journal.write(entry.model_dump_json().encode() + b"\n")
        self._journal.flush()

    def _list_frames(self, waits_s: Sequence[float] = BRIEFLY_S) -> None:
        self._listed = len(self.manifest.frames)
        replace_text(self.folder / MANIFEST, _as_json(self.manifest), waits_s)

    def _write_companion(self, path: Path, waits_s: Sequence[float] = BRIEFLY_S) -> None:
        if self.manifest.frames:
            with appearing_whole(path, waits_s) as part:
                part.write_text(ome.companion_xml(self.manifest), "utf-8")

    def _close_companion(self) -> None:
        """It only repeats `run.json`, so failing to write it is told and is no failure."""
        try:
            try:
                self._write_companion(self.folder / COMPANION)
                return
            except PermissionError:
                self._write_companion(other := unused(self.folder / COMPANION))
                note = f"{COMPANION} was open in another program, so {other.name} lists the frames"
        except OSError as error:
            note = f"{COMPANION} may lack frames ({explain(error)})"
        self.manifest.message = "; ".join(filter(None, [self.manifest.message, note]))
