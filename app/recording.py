"""What `api.open_run` gives."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from unlensed.app.common.fields import validated
from unlensed.app.frames.opening import open_frames
from unlensed.app.frames.run_frames import RunFrames
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.fza.loading import cut_shadows
from unlensed.app.modalities.given import Geometry, Given
from unlensed.app.modalities.holography.light import Light, light_of
from unlensed.app.modalities.holography.loading import check_are_holograms, read_holograms
from unlensed.app.modalities.modality import modality_for
from unlensed.app.runs.shots import TIME
from unlensed.drivers.image_files.reading import Reading
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.optics import Optics


class Recording:
    """A run or image files, opened to reconstruct. Frames are read when they are asked for."""

    def __init__(self, *inputs: str | Path, thorough: bool = False, **reading: Any) -> None:
        """`thorough` looks into each of a run's files, rather than only at its size.

        The other keywords are those of `Reading`, such as `variable` or `pixel_format`.
        """
        self.frames = frames = open_frames(
            *inputs, reading=validated(Reading, reading), thorough=thorough
        )
        self.paths, self.time_points = frames.paths, frames.time_points
        self.manifest = frames.manifest if isinstance(frames, RunFrames) else None

    @property
    def optics(self) -> Optics | None:
        """A run's own, with the pitch of its binned pixels."""
        return self.stack().optics

    def stack(self, time_point: int | None = None) -> Stack:
        """The unread frames of a time point, from 0. By default the first whole one."""
        number = None if time_point is None else time_point + 1
        return self.frames.chosen({TIME: number}, modality_for(self.frames, Given()).together)

    def holograms(self, stack: Stack | None = None, optics: Optics | None = None) -> Holograms:
        """Read a stack of a run, by default the first whole one, with its optics or these."""
        check_are_holograms(stack := stack or self.stack())
        if not ((optics := optics or stack.optics) and stack.distances_um):
            raise ValueError("these frames need optics and distances")
        light = (
            replace(light_of(stack, Geometry()), optics=optics) if stack.optics else Light(optics)
        )
        return read_holograms(stack, stack.distances_um, light, Given(), None)

    def shadows(self, time_point: int | None = None) -> Shadows:
        """Read a time point of an FZA run, from 0, with the calibration that it stores."""
        return cut_shadows(self.stack(time_point), {})
