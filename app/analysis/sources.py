"""What is measured: the time points of a run, of files or of saved results."""

import json
import re
import uuid
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from unlensed.app.analysis.images import for_measuring, saved_image, solved_image
from unlensed.app.frames.opening import run_folder
from unlensed.app.processing.batch import Task, planned_tasks
from unlensed.app.processing.request import Request
from unlensed.app.processing.results import SavedResult
from unlensed.app.storage.records import RECORD, result_folder
from unlensed.drivers.image_files.names import expanded, in_value_order
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.settings import MeasureSettings
from unlensed.reconstruction.core.pixels import checksums
from unlensed.reconstruction.result import Monitor

Facts = dict[str, Any]
_FACTS = "inputs", "at", "time", "time_s", "simulated", "sample"
_LAYOUTS = "", "t[0-9]*/", "position[0-9]*/", "position[0-9]*/t[0-9]*/"


class Source(Protocol):
    """One time point. Picklable."""

    def checksum(self) -> int:
        """Of what it is made from."""

    def read(self, monitor: Monitor) -> tuple[SampleImage, Facts]:
        """The image, and where and when it comes from."""


@dataclass(frozen=True)
class TimeSeries:
    """The time points at one position."""

    out: Path
    is_time_lapse: bool
    sources: dict[int, Source] = field(default_factory=dict)
    """By time point, from 1."""
    left_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Frames:
    task: Task

    def checksum(self) -> int:
        frames = (image.read() for image in self.task.work().stack.images)
        return zlib.crc32(str(checksums(frames)).encode())

    def read(self, monitor: Monitor) -> tuple[SampleImage, Facts]:
        recipe = (work := self.task.work()).recipe()
        data, origin = work.located(monitor)
        solved = recipe.apply(data, monitor)
        image = solved_image(data, solved)  # type: ignore[arg-type]
        facts = {key: origin[key] for key in _FACTS if key in origin}
        return image, facts | {
            "method": recipe.method,
            "advice": [*solved.advice, *origin["advice"]],
        }


@dataclass(frozen=True)
class _Saved:
    folder: Path

    def checksum(self) -> int:
        return zlib.crc32(json.dumps(SavedResult.open(self.folder).record).encode())

    def read(self, monitor: Monitor) -> tuple[SampleImage, Facts]:
        record = (saved := SavedResult.open(self.folder)).record
        facts = {key: record[key] for key in (*_FACTS, "method") if key in record}
        return saved_image(saved), facts | {
            "result": str(self.folder),
            "advice": record.get("advice", []),
        }


def time_series(
    inputs: str | Path | Sequence[str | Path],
    request: Request,
    out: Path,
    settings: MeasureSettings,
) -> list[TimeSeries]:
    """One for each position. Given an interval, frames that say nothing else are time points."""
    paths = [each.absolute() for each in expanded(inputs)]
    folders = [result_folder(each) for each in paths]
    if not all(map(_holds_results, folders)):
        found = _of_frames(tuple(paths), request, out, settings)
    elif request.model_dump(
        exclude_defaults=True, exclude={"device": True, "geometry": {"time_point"}}
    ) not in ({}, {"geometry": {}}):
        raise ValueError("a result is measured as it was saved; give no optics and no method")
    elif len(folders) > 1:
        found = [TimeSeries(out, True, {n: _Saved(x) for n, x in enumerate(folders, 1)})]
    else:
        found = saved_series(folders[0], out)
    if not (chosen := request.geometry.time_point):
        return found
    if not all(chosen in each.sources for each in found):
        raise ValueError(f"there is no whole time point {chosen}")
    return [TimeSeries(x.out, False, {chosen: x.sources[chosen]}) for x in found]


def saved_series(folder: Path, out: Path) -> list[TimeSeries]:
    """Of one result, or of those that `batch` has made of one run."""
    homes: dict[Path, dict[int, Source]] = defaultdict(dict)
    results = in_value_order([each.parent for each in folder.rglob(RECORD)])
    timed = [x for x in results if x != folder and re.fullmatch(r"t\d+", x.name)]
    for result in timed:
        homes[result.parent][int(result.name[1:])] = _Saved(result)
    alone = [x for x in results if not (timed or x.name.startswith("."))]
    alone = [folder] if folder in alone else alone
    return [
        *(TimeSeries(out / home.relative_to(folder), True, each) for home, each in homes.items()),
        *(TimeSeries(out / x.relative_to(folder), False, {1: _Saved(x)}) for x in alone),
    ]


def _holds_results(folder: Path) -> bool:
    return not run_folder(folder) and any(any(folder.glob(x + RECORD)) for x in _LAYOUTS)


def _of_frames(
    paths: tuple[Path, ...], request: Request, out: Path, settings: MeasureSettings
) -> list[TimeSeries]:
    intent = request.intent_for(())
    if settings.interval_s and not (intent.stack or intent.distances_um):
        request = request.model_copy(update={"intent": replace(intent, movie=True)})
    request = for_measuring(request, request.open(*paths), settings)
    series: dict[Path, TimeSeries] = {}
    left_out = []
    for each in planned_tasks(paths, request, out, uuid.uuid4().hex):
        if isinstance(each, Task):
            own = series.setdefault(each.home, TimeSeries(each.home, each.home != each.folder))
            own.sources[each.request.geometry.time_point or 1] = _Frames(each)
        elif (note := f"{each.reason} It was left out.") not in left_out:
            left_out.append(note)
    if not series:
        raise ValueError(f"{paths[0]} has no whole time point yet")
    return [replace(each, left_out=left_out) for each in series.values()]
