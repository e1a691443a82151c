"""Many runs and their time points, on this machine or on a Dask cluster."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from unlensed.app.cluster import on_worker
from unlensed.app.errors import explain
from unlensed.app.finished import difference
from unlensed.app.request import FILE_KINDS, Request
from unlensed.app.storage.recording import Recording
from unlensed.app.storage.results import RECORD, check_images, read_record
from unlensed.drivers.device import Cancelled, import_extra
from unlensed.reconstruction.result import Monitor, Step, unwatched


@dataclass(frozen=True)
class Outcome:
    run: Path
    time_point: int | None
    """None if the run could not be opened."""
    state: Literal["done", "skipped", "failed", "left out"]
    """A stack that was cut short is left out. It fails if it has lost frames and is not retaken."""
    reason: str = ""
    """Why it failed or was left out."""
    reliable: bool | None = None
    """None if there is no result, or if the release that made it did not judge results."""
    advice: tuple[str, ...] = ()
    short: bool = False
    """Whether its stack lacks frames."""


@dataclass(frozen=True)
class _Task:
    run: Path
    request: Request
    folder: Path
    was_there: bool
    """When the batch began. A worker may die just after finishing a result."""
    batch_id: str

    def __call__(self, monitor: Monitor = unwatched) -> Outcome:
        try:
            recording = _opened(self.run, self.batch_id)
            if (self.folder / RECORD).exists():
                record = self._finished(recording)
            else:
                record = self.request.into(self.folder, recording, monitor)
        except Cancelled:
            raise
        except Exception as error:
            return self.failed(error)
        return Outcome(
            self.run,
            self.request.geometry.time_point,
            "skipped" if self.was_there else "done",
            reliable=record.get("reliable"),
            advice=tuple(record.get("advice", ())),
            short=bool(record.get("short")),
        )

    def failed(self, error: Exception) -> Outcome:
        return Outcome(self.run, self.request.geometry.time_point, "failed", explain(error))

    def _finished(self, recording: Recording) -> dict[str, Any]:
        """A result that differs is never replaced."""
        try:
            check_images(self.folder, record := read_record(self.folder))
        except ValueError as error:
            raise ValueError(f"{error}; remove {self.folder} to have it made again") from None
        if name := difference(record, self.request, recording):
            raise ValueError(
                f"{self.folder} was made from other frames or settings ({name}); "
                "choose a new folder"
            )
        return record


def batch(
    runs: Sequence[Path],
    request: Request,
    out: Path,
    scheduler: str | None = None,
    monitor: Monitor = unwatched,
    tell: Callable[[Outcome], None] = lambda outcome: None,
) -> list[Outcome]:
    """Into `out/<run>/`, or `out/<run>/t00001/` and so on for a time-lapse.

    A cluster's workers must see the runs and `out` at the same paths.
    """
    runs = list(dict.fromkeys(run.resolve() for run in runs))
    out = out.absolute()
    for name, count in Counter(run.name.casefold() for run in runs).items():
        if count > 1:
            raise ValueError(
                f"{count} of the runs are named {name}; batch them into separate folders"
            )
    outcomes, tasks = list[Outcome](), list[_Task]()

    def note(outcome: Outcome) -> None:
        outcomes.append(outcome)
        tell(outcome)

    batch_id = uuid.uuid4().hex
    for run in runs:
        try:
            planned = list(_planned(run, _absolute(request), out, batch_id))
        except (ValueError, OSError) as error:
            planned = [Outcome(run, None, "failed", explain(error))]
        for each in planned:
            if isinstance(each, Outcome):
                note(each)
            else:
                tasks.append(each)
    settled = len(outcomes)

    def share(step: Step) -> None:
        monitor(Step((len(outcomes) - settled + step.fraction) / max(len(tasks), 1)))

    for outcome in _on_cluster(tasks, scheduler) if scheduler else (task(share) for task in tasks):
        note(outcome)
        share(Step(0))
    return outcomes


def _planned(run: Path, request: Request, out: Path, batch_id: str) -> Iterator[_Task | Outcome]:
    recording = _opened(run, batch_id)
    if not (manifest := recording.manifest):
        raise ValueError(f"{run} is not a run folder")
    usable, lacking = set(recording.usable), manifest.stacks_lacking
    if manifest.status == "recording" and not manifest.whole_stacks():
        usable.clear()  # its first stack is still growing
    lone = manifest.plan.frame_count == manifest.plan.stack_size and recording.time_points == 1
    request = _at(request, None)
    request.recipe(recording)  # bad settings are told once, rather than for each time point
    for index in range(recording.time_points):
        if index in usable:
            folder = out / run.name / ("" if lone else f"t{index + 1:05d}")
            was_there = (folder / RECORD).exists()
            yield _Task(run, _at(request, index + 1), folder, was_there, batch_id)
        else:
            lost = lacking and recording.has_lost_frames(index)
            why = str(recording.cut_short(index))
            yield Outcome(run, index + 1, "failed" if lost else "left out", why, short=True)


def _at(request: Request, time_point: int | None) -> Request:
    geometry = request.geometry.model_copy(update={"time_point": time_point})
    return request.model_copy(update={"geometry": geometry})


def _absolute(request: Request) -> Request:
    """A worker has another working folder."""
    paths: dict[str, Any] = {
        kind: tuple(each.absolute() for each in getattr(request, kind)) for kind in FILE_KINDS
    }
    if (weights := request.settings.get("weights")) and Path(weights).exists():
        paths["settings"] = request.settings | {"weights": str(Path(weights).absolute())}
    return request.model_copy(update=paths)


@lru_cache(maxsize=2)
def _opened(run: Path, batch_id: str) -> Recording:
    """Kept for one batch, or a long run's list of frames would be read for each time point."""
    return Recording(run, thorough=True)


def _on_cluster(tasks: list[_Task], scheduler: str) -> Iterator[Outcome]:
    """Dask gives a dead worker's tasks to the others."""
    distributed = import_extra("distributed", "cluster")
    with distributed.Client(scheduler, timeout="10s") as client:
        futures = {
            client.submit(on_worker, task, key=f"unlensed-{task.batch_id}-{number}"): task
            for number, task in enumerate(tasks)
        }
        for future in distributed.as_completed(futures):
            try:
                yield future.result()
            except Exception as error:  # such as a task that has killed several workers
                yield futures[future].failed(error)
