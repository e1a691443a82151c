"""Counting, sizing and weighing the objects of a run, of files or of saved results."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from unlensed.app.analysis import files
from unlensed.app.analysis.files import Summary
from unlensed.app.analysis.images import for_measuring
from unlensed.app.analysis.sources import TimeSeries, saved_series, time_series
from unlensed.app.analysis.time_point import MeasureTask, made_otherwise
from unlensed.app.processing.batch import (
    Outcome,
    batch,
    close_sources,
    named_sources,
    with_absolute_paths,
)
from unlensed.app.processing.request import Request
from unlensed.app.processing.tasks import run_tasks
from unlensed.app.storage.files import checked_writable
from unlensed.reconstruction.analysis.objects import Columns
from unlensed.reconstruction.analysis.settings import MeasureSettings
from unlensed.reconstruction.result import Monitor, unwatched, within

MEASURED = "measured"
_MEASURING = 0.9  # of the work; the rest joins the time points


@dataclass(frozen=True)
class Measured:
    """A folder of measurements, of one time point or of a time-lapse at one position."""

    folder: Path
    summary: Summary

    def objects(self) -> Columns:
        """The columns of `objects.csv`. `pandas.DataFrame` takes them as they are."""
        return files.read_table(self.folder / files.OBJECTS)

    def growth(self) -> Columns:
        """The columns of a time-lapse's `growth.csv`."""
        return files.read_table(self.folder / "growth.csv")


def measure(
    inputs: str | Path | Sequence[str | Path],
    request: Request | None,
    out: str | Path,
    settings: MeasureSettings | None = None,
    scheduler: str | None = None,
    monitor: Monitor = unwatched,
) -> list[Measured]:
    """Measure every time point into a new folder, or go on with one that was broken off.

    Returns one item for each position. A cluster's workers must see the inputs and `out` at the
    same paths.
    """
    request, settings = with_absolute_paths(request or Request()), settings or MeasureSettings()
    try:
        series = time_series(inputs, request, Path(out).absolute(), settings)
        return _measured(series, request, settings, scheduler, monitor)
    finally:
        close_sources()


def measure_batch(
    runs: Sequence[str | Path],
    request: Request,
    out: Path,
    settings: MeasureSettings | None = None,
    scheduler: str | None = None,
    monitor: Monitor = unwatched,
    tell: Callable[[Outcome], None] = lambda outcome: None,
) -> tuple[list[Outcome], list[Measured]]:
    """As `batch`, which keeps every result; each run's are then measured into its `measured/`."""
    settings = settings or MeasureSettings()
    adapt = partial(for_measuring, settings=settings)
    outcomes = batch(runs, request, out, scheduler, within(monitor, 0, 0.8), tell, adapt)
    homes = [Path(out).absolute() / name for name in named_sources(runs, request)]
    series = [each for home in homes for each in saved_series(home, home / MEASURED)]
    plain, rest = Request(device=request.device), within(monitor, 0.8, 1)
    return outcomes, _measured(series, plain, settings, scheduler, rest)


def tasks_of(series: TimeSeries, request: Request, settings: MeasureSettings) -> list[MeasureTask]:
    """One for each time point. A folder that holds anything else is refused before any work."""
    chosen = request.model_dump(mode="json", exclude_defaults=True, exclude={"device"})
    chosen |= {
        "measure": settings.model_dump(mode="json", exclude_defaults=True, exclude={"interval_s"})
    }
    made_with: dict[str, Any] = json.loads(json.dumps(chosen))
    parts = series.out / files.TIME_POINTS
    if series.is_time_lapse:
        if not parts.is_dir():
            checked_writable(series.out)
        earlier = next(parts.glob(f"t*/{files.SUMMARY}"), None)
        if earlier and files.read_summary(earlier.parent).get("made_with") != made_with:
            raise made_otherwise(series.out)
        parts.mkdir(parents=True, exist_ok=True)
    return [
        MeasureTask(
            source,
            number,
            settings,
            made_with,
            request.device,
            parts / f"t{number:05d}" if series.is_time_lapse else series.out,
        )
        for number, source in series.sources.items()
    ]


def _measured(
    series: Sequence[TimeSeries],
    request: Request,
    settings: MeasureSettings,
    scheduler: str | None,
    monitor: Monitor,
) -> list[Measured]:
    planned = [tasks_of(each, request, settings) for each in series]
    tasks = [task for own in planned for task in own]
    failures = filter(None, run_tasks(tasks, scheduler, within(monitor, 0, _MEASURING)))
    reasons = {each.task.folder: each.reason for each in failures}
    measured = []
    for each, own in zip(series, planned, strict=True):
        folders = [task.folder for task in own if task.folder not in reasons]
        failed = {task.time_point: reasons[task.folder] for task in own if task.folder in reasons}
        if not folders:
            raise ValueError(next(iter(failed.values())))
        if each.is_time_lapse:
            summary = _joined(each, folders, failed, settings, within(monitor, _MEASURING, 1))
        else:
            summary = files.read_summary(each.out)
        measured.append(Measured(each.out, summary))
    return measured


def _joined(
    series: TimeSeries,
    folders: list[Path],
    failed: dict[int, str],
    settings: MeasureSettings,
    monitor: Monitor,
) -> Summary:
    """The last time point's summary, with the figures of the whole time-lapse."""
    from unlensed.app.analysis.time_lapse import join_time_points  # slow to import

    state = {
        "time_points": len(folders),
        "interval_s": settings.interval_s,
        "left_out": series.left_out,
        "failed": [f"Time point {number}: {reason}" for number, reason in failed.items()],
    }
    earlier = files.read_summary(series.out) if (series.out / files.SUMMARY).exists() else {}
    if state.items() <= earlier.items():
        return earlier
    figures = join_time_points(series.out, folders, settings.interval_s, monitor)
    return files.write_summary(series.out, figures | state | files.read_summary(folders[-1]))
