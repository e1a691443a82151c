"""What the window asks its reconstruction process to measure. It imports without torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from unlensed.app.analysis import files
from unlensed.app.analysis.curves import curves_of, growth_of
from unlensed.app.analysis.files import Summary
from unlensed.app.analysis.images import solved_image
from unlensed.app.analysis.measuring import MEASURED, measure, tasks_of
from unlensed.app.analysis.overlay import edge_of, shades_of
from unlensed.app.analysis.sources import time_series
from unlensed.app.analysis.wording import count_text
from unlensed.app.common.viewport import Viewport
from unlensed.app.processing.batch import close_sources, with_absolute_paths
from unlensed.app.processing.request import Request
from unlensed.reconstruction.analysis.objects import Columns, Objects
from unlensed.reconstruction.analysis.regions import Region
from unlensed.reconstruction.analysis.settings import MeasureSettings
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.result import Monitor, Reconstruction, within


@dataclass(frozen=True)
class Seen:
    """The objects in view."""

    objects: Objects
    """With no labels, a picture of bytes, and outlines in µm from the frame's corner."""
    corner_um: tuple[float, float]
    """The x and y of that picture's own corner, likewise."""
    pitch_um: float
    to_corner_um: float
    """What to add to the table's x and y for them to count from the frame's corner."""
    refocus_um: np.ndarray
    """By how much the result must be refocused for each object, or 0 if hardly at all."""


@dataclass(frozen=True)
class FindInView:
    """Finds the objects in each picture."""

    settings: MeasureSettings
    device: str

    def __call__(
        self, frames: Holograms, solved: Reconstruction, viewport: Viewport | None
    ) -> Seen:
        from unlensed.reconstruction.analysis.finding import find_objects  # slow to import

        assert viewport
        finer = max(solved.shape[1] // frames.shape[1], 1)
        image = solved_image(frames, solved.finer_than(frames.sample_pitch_um, finer))
        pitch_um, frame_um = image.optics.pitch_um, frames.sample_pitch_um / viewport.binning
        left, top = viewport.columns.start * frame_um, viewport.rows.start * frame_um
        first_um = (pitch_um - frame_um) / 2
        image = replace(image, origin_um=(left + first_um, top + first_um))
        in_view = Region.model_validate((np.reshape(viewport.box, (2, 2)) - 0.5) * frame_um)
        settings = self.settings.model_copy(update={"region": self.settings.region or in_view})
        found = find_objects(image, settings, self.device)
        outlines = [(edge_of(each) + 0.5) * pitch_um + (left, top) for each in found.outlines]
        found = replace(found, labels=found.labels[:0], outlines=outlines, picture=shades_of(found))
        off_um = found.table["z_um"] - image.plane_um(found.table["x_um"], found.table["y_um"])
        return Seen(
            found,
            (left, top),
            pitch_um,
            frame_um / 2,
            off_um * (abs(off_um) > image.depth_of_field_um),
        )


class _Saving(Protocol):
    @property
    def folder(self) -> Path: ...

    def run(self, monitor: Monitor) -> object: ...


@dataclass(frozen=True)
class MeasureResult:
    """Measures a saved result into `out`; or first has it saved, and measures into its folder."""

    result: Path | _Saving
    settings: MeasureSettings
    device: str
    out: Path | None = None

    def run(self, monitor: Monitor) -> list[str]:
        if not isinstance(folder := self.result, Path):
            folder.run(within(monitor, 0, 0.8))
            folder = folder.folder
        request, rest = Request(device=self.device), within(monitor, 0.8, 1)
        measured = measure(
            folder, request, self.out or folder / MEASURED, self.settings, None, rest
        )
        return [count_text(measured[0].summary)]


@dataclass(frozen=True)
class Growth:
    """How far a time-lapse has been measured."""

    curves: Columns | None
    fits: Summary
    waiting: int
    """How many of the time points so far are still to do."""
    failed: dict[int, str]
    finished: bool = False


@dataclass(frozen=True)
class MeasureNext:
    """Measures one more time point, so that other jobs get their turn between them."""

    paths: tuple[Path, ...]
    request: Request
    settings: MeasureSettings
    out: Path
    failed: dict[int, str]
    """The time points that are not to be tried again, and why."""
    is_whole: bool
    """Whether no more will come, so that the last job is to join them."""

    def run(self, monitor: Monitor) -> Growth:
        request, interval_s = with_absolute_paths(self.request), self.settings.interval_s
        try:
            series = time_series(self.paths, request, self.out, self.settings)[0]
            if not series.is_time_lapse:
                raise ValueError("these frames are no time-lapse")
            tasks = [
                x
                for x in tasks_of(series, request, self.settings)
                if x.time_point not in self.failed
            ]
            waiting = [each for each in tasks if not (each.folder / files.SUMMARY).exists()]
            failure = waiting[0](monitor) if waiting else None
        finally:
            close_sources()
        failed = self.failed | ({failure.task.time_point: failure.reason} if failure else {})
        if self.is_whole and not waiting:
            whole = measure(self.paths, request, self.out, self.settings, None, monitor)[0]
            return Growth(whole.growth(), whole.summary, 0, failed, finished=True)
        done = [files.read_summary(x.folder) for x in tasks if (x.folder / files.SUMMARY).exists()]
        curves = curves_of(done, interval_s) if done else None
        return Growth(curves, growth_of(curves) if curves else {}, len(waiting[1:]), failed)
