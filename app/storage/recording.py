"""Something to reconstruct: a run, or image files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unlensed.app.acquisition.references import ReferenceKind, matching_part
from unlensed.app.fza_bench import Exposure, FzaBench
from unlensed.app.storage.run import MISSING, PSF, FrameRecord, Manifest, is_run_file, read_manifest
from unlensed.app.storage.whole_files import ends_with_mark
from unlensed.drivers.image_files import StoredImage, list_all_images, list_images
from unlensed.reconstruction.fza.optics import MAX_PHASES
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms, check_stack_size
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.pixels import one_channel


@dataclass(frozen=True)
class Stack:
    """The frames of one time point, not yet read."""

    images: list[StoredImage]
    distances_um: list[float] | None
    """As stored with them, if they were."""


class Recording:
    """Opens with one run folder or any number of image files, and reads no pixels until asked."""

    def __init__(self, *inputs: str | Path, thorough: bool = False) -> None:
        """`thorough` looks into each of a run's files, rather than only at its size."""
        self.paths = [Path(each) for each in inputs]
        self.manifest: Manifest | None = None
        self._listed: tuple[int, list[StoredImage]] | None = None
        self._missing: dict[int, list[str]] = {}
        self.usable = [0]
        """The time points, from 0, whose stacks are whole or, if none is, the longest one."""
        first = self.paths[0]
        if any(path.is_dir() or is_run_file(path) for path in self.paths):
            if len(self.paths) > 1:
                raise ValueError("give one run folder, or image files alone")
            self.paths = [first if first.is_dir() else first.parent]
            self.manifest = manifest = read_manifest(self.paths[0], thorough=thorough)
            if not manifest.frames:
                why = ": ".join(filter(None, [manifest.status, manifest.message]))
                raise ValueError(f"{first} holds no frames ({why})")
            by_time_point = manifest.by_time_point()
            self._records = list(by_time_point.values())
            places = {number: place for place, number in enumerate(by_time_point)}
            for frame in manifest.missing:
                self._missing.setdefault(places[frame.time_point], []).append(frame.file)
            self.usable = [places[stack[0].time_point] for stack in manifest.usable_stacks()]
        else:
            self._images = list_all_images(self.paths)
            _check_sizes(self._images)

    @property
    def time_points(self) -> int:
        return len(self._records) if self.manifest else 1

    @property
    def optics(self) -> Optics | None:
        """As stored, with the pitch of the binned pixels."""
        if not (self.manifest and self.manifest.layout):
            return None
        return self.manifest.bench.optics.plain.binned(self.manifest.layout.capture.binning)

    @property
    def fza(self) -> FzaBench | None:
        return self.manifest.bench.fza if self.manifest else None

    @property
    def black_level(self) -> float:
        """Of holograms, as stored."""
        if not (self.manifest and self.manifest.layout):
            return 0.0
        return self.manifest.bench.black_level(self.manifest.layout.black_level)

    def time_point(self, number: int | None) -> int:
        """From 0, for the user's number from 1. By default the first whole stack."""
        if number is None:
            return self.usable[0]
        if not 1 <= number <= self.time_points:
            raise ValueError(f"there are {self.time_points} time points, so none numbered {number}")
        return number - 1

    def origin(self, time_point: int) -> dict[str, object]:
        """For a result's record."""
        return {
            "inputs": [str(path.absolute()) for path in self.paths],
            "time_point": time_point + 1,
            "time": self._frames(time_point)[0].time.isoformat() if self.manifest else None,
            "short": bool(self.cut_short(time_point)),
            "simulated": bool(self.manifest and self.manifest.bench.simulated),
        }

    def cut_short(self, time_point: int) -> str | None:
        """What is wrong with this time point, if it lacks a height, a colour or a mask."""
        manifest = self.manifest
        if not manifest or len(frames := self._records[time_point]) == manifest.stack_size:
            return None
        names = ", ".join(filter(None, map(manifest.name_of, frames)))
        has = names or f"{len(frames)} of its {manifest.stack_size} frames"
        fault = f"was cut short, and has only {has}" if frames else "has no frames"
        if lost := self._missing.get(time_point):
            files = f"{lost[0]} and {len(lost) - 1} more are" if lost[1:] else f"{lost[0]} is"
            fault += f": {files} {MISSING}"
        return f"Time point {time_point + 1} {fault}."

    def has_lost_frames(self, time_point: int) -> bool:
        return time_point in self._missing

    def has_frames(self, time_point: int) -> bool:
        return not self.manifest or bool(self._records[time_point])

    def notes(self, number: int | None) -> list[str]:
        """What to know of the time point that `time_point(number)` gives."""
        time_point = self.time_point(number)
        if short := self.cut_short(time_point):
            return [short]
        if number is None and time_point:
            return [f"{self.cut_short(0)} The first whole one, {time_point + 1}, was used."]
        return []

    def gap_after_s(self, time_point: int, index: int) -> float | None:
        """From this frame of a run to the next."""
        if not self.manifest:
            return None
        frames = [frame for stack in self._records[time_point : time_point + 2] for frame in stack]
        return (
            (frames[index + 1].time - frames[index].time).total_seconds()
            if index + 1 < len(frames)
            else None
        )

    def stack(self, time_point: int | None = None) -> Stack:
        """From 0. By default the first whole one."""
        time_point = self.time_point(None if time_point is None else time_point + 1)
        if not self.manifest:
            return Stack(self._images, None)
        records = self._frames(time_point)
        listed = self._listed  # one request asks several times, and each opens every file
        if not listed or listed[0] != time_point:
            files = [self.paths[0] / record.file for record in records]
            for file, record in zip(files, records, strict=True):
                if file.stat().st_size == record.file_bytes and not ends_with_mark(file):
                    raise ValueError(f"{file} was never written to its end")
            self._listed = listed = time_point, [list_images(file)[0] for file in files]
        return Stack(listed[1], self.manifest.distances_um(records))

    def holograms(
        self,
        stack: Stack | None = None,
        optics: Optics | None = None,
        *,
        dark: Sequence[Path] = (),
        background: Sequence[Path] = (),
        black_level: float | None = None,
    ) -> Holograms:
        """Read a stack, by default the first whole one. What is given replaces the run's own."""
        if self.fza:
            raise ValueError(f"{self.paths[0]} is an FZA run, so it has no holograms")
        stack, optics = stack or self.stack(), optics or self.optics
        if not (optics and stack.distances_um):
            raise ValueError("these frames need optics and distances")
        check_stack_size(len(stack.images), stack.images[0].shape)
        layout = self.manifest and self.manifest.layout
        return Holograms(
            [image.read() for image in stack.images],
            stack.distances_um,
            optics,
            _mean(dark, stack.images[0]) if dark else self._reference("dark"),
            _mean(background, stack.images[0]) if background else self._reference("background"),
            layout.bayer if layout else None,
            self.black_level if black_level is None else black_level,
        )

    def shadows(self, time_point: int | None = None, fza: FzaBench | None = None) -> Shadows:
        """Read a time point of an FZA run, by default with the calibration that it stores."""
        time_point = self.usable[0] if time_point is None else time_point
        manifest, stack = self.manifest, self.stack(time_point)
        if not (manifest and manifest.layout and manifest.bench.fza):
            raise ValueError(f"{self.paths[0]} is not an FZA run")
        fza, pitch_um = fza or manifest.bench.fza, manifest.bench.optics.pitch_um
        exposures = [
            Exposure(image.read(), record.phase, record.colour)
            for image, record in zip(stack.images, self._records[time_point], strict=True)
        ]
        psfs = read_frames([self.paths[0] / PSF]) if fza.psf else None
        layout, dark = manifest.layout, self._reference("dark")
        return fza.shadows(exposures, layout.capture, pitch_um, layout.bayer, dark, psfs)

    def fza_files(self, dark: Sequence[Path] = ()) -> list[np.ndarray]:
        """Read image files as one frame for each phase."""
        frames = read_frames(self.paths)
        if not dark:
            return frames
        level = _mean(dark, self._images[0])
        return [frame - (level[..., None] if frame.ndim == 3 else level) for frame in frames]

    def unmatched_references(self) -> list[ReferenceKind]:
        """Those that the run stores but does not apply, as their settings differ."""
        kinds = self.manifest.references if self.manifest else {}
        return [kind for kind in kinds if not self._reference_part(kind)]

    def _frames(self, time_point: int) -> list[FrameRecord]:
        if not (frames := self._records[time_point]):
            raise ValueError(str(self.cut_short(time_point)).lower().rstrip("."))
        return frames

    def _reference_part(self, kind: ReferenceKind) -> tuple[slice, slice] | None:
        if not (self.manifest and self.manifest.layout and kind in self.manifest.references):
            return None
        return matching_part(self.manifest.references[kind].capture, self.manifest.layout.capture)

    def _reference(self, kind: ReferenceKind) -> np.ndarray | None:
        if not (self.manifest and (part := self._reference_part(kind))):
            return None
        return list_images(self.paths[0] / self.manifest.references[kind].file)[0].read()[part]


def read_frames(paths: Sequence[Path]) -> list[np.ndarray]:
    """Those of one FZA picture."""
    images = list_all_images(paths)
    if len(images) > MAX_PHASES:
        raise ValueError(
            f"there are {len(images)} frames; give one for each of up to {MAX_PHASES} phases"
        )
    return [image.read() for image in images]


def _mean(paths: Sequence[Path], like: StoredImage) -> np.ndarray:
    images = list_all_images(paths)
    _check_sizes([like, *images])
    total = np.zeros(like.shape, np.float32)
    for image in images:
        total += one_channel(image.read())
    return total / len(images)


def _check_sizes(images: list[StoredImage]) -> None:
    first = images[0]
    for image in images:
        if image.shape != first.shape:
            sizes = [f"{each.name} is {each.shape[1]} × {each.shape[0]}" for each in (image, first)]
            raise ValueError(f"the sizes differ: {', but '.join(sizes)}")
