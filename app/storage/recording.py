"""Something to reconstruct: a run, or image files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unlensed.app.acquisition.references import ReferenceKind, matching_part
from unlensed.app.fza_bench import Exposure, FzaBench
from unlensed.app.storage.run import COMPANION, MANIFEST, PSF, Manifest, read_manifest
from unlensed.drivers.image_files import StoredImage, list_images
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

    def __init__(self, *inputs: str | Path) -> None:
        self.paths = [Path(each) for each in inputs]
        self.manifest: Manifest | None = None
        self._listed: tuple[int, list[StoredImage]] | None = None
        first = self.paths[0]
        if any(path.is_dir() or path.name in (MANIFEST, COMPANION) for path in self.paths):
            if len(self.paths) > 1:
                raise ValueError("give one run folder, or image files alone")
            self.paths = [first if first.is_dir() else first.parent]
            self.manifest = read_manifest(self.paths[0])
            self._records = self.manifest.stacks()
            if not self._records:
                raise ValueError(f"{first} holds no frames ({self.manifest.status})")
        else:
            self._images = [image for path in self.paths for image in list_images(path)]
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

    def origin(self, time_point: int) -> dict[str, object]:
        """For a result's record."""
        return {
            "inputs": [str(path.absolute()) for path in self.paths],
            "time_point": time_point + 1,
            "time": self._records[time_point][0].time.isoformat() if self.manifest else None,
            "simulated": bool(self.manifest and self.manifest.bench.simulated),
        }

    def cut_short(self, time_point: int) -> str | None:
        """What is wrong with this time point of an FZA run, if it lacks a colour or a mask."""
        if not (self.manifest and self.fza):
            return None
        frames = self._records[time_point]
        if len(frames) == self.manifest.stack_size:
            return None
        names = ", ".join(str(self.manifest.name_of(frame)) for frame in frames)
        return f"Time point {time_point + 1} was cut short, and has only {names}."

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

    def stack(self, time_point: int = 0) -> Stack:
        if not 0 <= time_point < self.time_points:
            raise ValueError(
                f"there are {self.time_points} time points, so none numbered {time_point + 1}"
            )
        if not self.manifest:
            return Stack(self._images, None)
        records, bench = self._records[time_point], self.manifest.bench
        listed = self._listed  # one request asks several times, and each opens every file
        if not listed or listed[0] != time_point:
            files = (self.paths[0] / record.file for record in records)
            self._listed = listed = time_point, [list_images(file)[0] for file in files]
        images = listed[1]
        known = not bench.stage or records[0].z_measured_um is not None
        return Stack(
            images, [bench.distance_at(r.z_measured_um) for r in records] if known else None
        )

    def holograms(
        self,
        stack: Stack | None = None,
        optics: Optics | None = None,
        *,
        dark: Sequence[Path] = (),
        background: Sequence[Path] = (),
        black_level: float | None = None,
    ) -> Holograms:
        """Read a stack, by default the first. What is given here replaces the run's own."""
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

    def shadows(self, time_point: int = 0, fza: FzaBench | None = None) -> Shadows:
        """Read a time point of an FZA run, by default with the calibration that it stores."""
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
    images = [image for path in paths for image in list_images(path)]
    if len(images) > MAX_PHASES:
        raise ValueError(
            f"there are {len(images)} frames; give one for each of up to {MAX_PHASES} phases"
        )
    return [image.read() for image in images]


def _mean(paths: Sequence[Path], like: StoredImage) -> np.ndarray:
    images = [image for path in paths for image in list_images(path)]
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
