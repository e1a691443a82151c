"""Many runs and their time points, on this machine or on a Dask cluster."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from unlensed.app.errors import explain
from unlensed.app.request import FILE_KINDS, Request
from unlensed.app.storage.files import checked_new
from unlensed.app.storage.recording import Recording
from unlensed.app.storage.results import RECORD, read_record
from unlensed.drivers.device import Cancelled, import_extra
from unlensed.reconstruction.networks.card import identity
from unlensed.reconstruction.result import Monitor, Step, unwatched


@dataclass(frozen=True)
class Outcome:
    run: Path
    time_point: int | None
    """None if the run could not be opened."""
    state: Literal["done", "skipped", "failed"]
    reason: str = ""
    """Why it failed."""
    reliable: bool | None = None
    """None if it failed, or if the release that made it did not judge results."""
    advice: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Task:
    run: Path
    request: Request
    folder: Path
    fingerprint: str
    """Of the frames and of all that bears on the result."""
    run_version: tuple[str, int]

    def outcome(self, state: Literal["done", "skipped", "failed"], reason: str = "") -> Outcome:
        record = {} if state == "failed" else read_record(self.folder)
        judged = record.get("reliable"), tuple(record.get("advice", ()))
        return Outcome(self.run, self.request.geometry.time_point, state, reason, *judged)

    def is_done(self) -> bool:
        """A result with other settings is never replaced."""
        if not (self.folder / RECORD).exists():
            checked_new(self.folder)
            return False
        if read_record(self.folder).get("fingerprint") != self.fingerprint:
            raise ValueError(
                f"{self.folder} was made from other frames or settings; choose a new folder"
            )
        return True

    def __call__(self, monitor: Monitor = unwatched) -> Outcome:
        try:
            if not self.is_done():  # a worker may have died just after finishing it
                recording = _opened(self.run, self.run_version)
                self.request.into(self.folder, recording, monitor, fingerprint=self.fingerprint)
        except Cancelled:
            raise
        except Exception as error:
            return self.outcome("failed", explain(error))
        return self.outcome("done")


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

    for run in runs:
        try:
            planned = _tasks(run, _absolute(request), out)
        except (ValueError, OSError) as error:
            planned = []
            note(Outcome(run, None, "failed", explain(error)))
        for task in planned:
            try:
                if task.is_done():
                    note(task.outcome("skipped"))
                else:
                    tasks.append(task)
            except (ValueError, OSError) as error:
                note(task.outcome("failed", explain(error)))
    settled = len(outcomes)

    def share(step: Step) -> None:
        monitor(Step((len(outcomes) - settled + step.fraction) / max(len(tasks), 1)))

    for outcome in _on_cluster(tasks, scheduler) if scheduler else (task(share) for task in tasks):
        note(outcome)
        share(Step(0))
    return outcomes


def _tasks(run: Path, request: Request, out: Path) -> list[_Task]:
    recording = Recording(run)
    if not (manifest := recording.manifest):
        raise ValueError(f"{run} is not a run folder")
    recipe, stacks = request.recipe(recording), manifest.stacks()
    method = request.chosen(recording)
    settings = method.settings(**recipe.settings)
    files = *request.dark, *request.background, *request.psf, method.weights(settings)
    how = [
        request.model_dump(mode="json", exclude={"method", "settings", "device"}),
        method.name,
        settings.model_dump(mode="json"),
        [identity(path)["sha256"] for path in files if path and path.is_file()],
    ]
    lone, tasks = manifest.plan.frame_count == manifest.plan.stack_size and len(stacks) == 1, []
    any_whole = bool(manifest.whole_stacks())
    version = str(manifest.id), len(manifest.frames)
    for number, stack in enumerate(stacks, 1):
        if any_whole and recording.cut_short(number - 1):
            continue  # it would not match the others
        geometry = request.geometry.model_copy(update={"time_point": number})
        # A stack that was cut short would otherwise get the default method of a single frame.
        own = request.model_copy(update={"geometry": geometry, "method": recipe.method})
        folder = out / run.name / ("" if lone else f"t{number:05d}")
        fingerprint = _digest([how, version[0], [frame.file for frame in stack]])
        tasks.append(_Task(run, own, folder, fingerprint, version))
    return tasks


def _absolute(request: Request) -> Request:
    """A worker has another working folder."""
    paths: dict[str, Any] = {
        kind: tuple(each.absolute() for each in getattr(request, kind)) for kind in FILE_KINDS
    }
    if (weights := request.settings.get("weights")) and Path(weights).exists():
        paths["settings"] = request.settings | {"weights": str(Path(weights).absolute())}
    return request.model_copy(update=paths)


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


@lru_cache(maxsize=2)
def _opened(run: Path, version: object) -> Recording:
    """Kept, or a long run's list of frames would be read again for each time point."""
    return Recording(run)


def _on_cluster(tasks: list[_Task], scheduler: str) -> Iterator[Outcome]:
    """Dask gives a dead worker's tasks to the others."""
    distributed = import_extra("distributed", "cluster")
    with distributed.Client(scheduler, timeout="10s") as client:
        futures = {
            client.submit(
                task, key=f"unlensed-{_digest([str(task.folder), task.fingerprint])}"
            ): task
            for task in tasks
        }
        for future in distributed.as_completed(futures):
            try:
                yield future.result()
            except Exception as error:  # such as a task that has killed several workers
                yield futures[future].outcome("failed", explain(error))
