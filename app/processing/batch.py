"""Many runs and their time points, on this machine or on a Dask cluster."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

from unlensed.app.common.errors import explain
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.opening import open_frames, run_folder, separate_sources
from unlensed.app.modalities.given import FILE_KINDS
from unlensed.app.processing.finished import difference
from unlensed.app.processing.request import Request, Work
from unlensed.app.processing.results import SavedResult
from unlensed.app.processing.tasks import run_tasks
from unlensed.app.runs.shots import TIME
from unlensed.app.storage.files import checked_writable
from unlensed.app.storage.records import RECORD
from unlensed.drivers.device import Cancelled
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.opening import SUFFIXES
from unlensed.drivers.image_files.reading import Reading
from unlensed.reconstruction.result import Monitor, Step, portion, unwatched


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
class Task:
    """The reconstruction of one stack."""

    run: Path
    inputs: tuple[Path, ...]
    whole: Request
    """The batch's own, which opens the inputs once for all their tasks."""
    request: Request
    home: Path
    """The folder of its series in time."""
    folder: Path
    was_there: bool
    """When the batch began. A worker may die just after finishing a result."""
    batch_id: str

    def work(self) -> Work:
        return self.request.on(_opened(self.inputs, self.whole, self.batch_id))

    def __call__(self, monitor: Monitor = unwatched) -> Outcome:
        return self.begun(monitor)()

    def begun(self, monitor: Monitor) -> Callable[[], Outcome]:
        """Do all that computes. Returns what is left, which any thread may do."""
        try:
            work = self.work()
            if (self.folder / RECORD).exists():
                return partial(self._outcome, self._finished(work).copy)
            checked_writable(self.folder)
            unsaved = work.solved(monitor)
            if unsaved.is_computed:
                return partial(self._outcome, partial(unsaved.save, self.folder))
            outcome = self._outcome(partial(unsaved.save, self.folder, monitor))
        except Cancelled:
            raise
        except Exception as error:
            outcome = self.failed(error)
        return lambda: outcome

    def _outcome(self, record_of: Callable[[], dict[str, Any]]) -> Outcome:
        try:
            record = record_of()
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

    def _finished(self, work: Work) -> dict[str, Any]:
        """The record of the result that is there. One that differs is never replaced."""
        try:
            record = SavedResult.open(self.folder).record
        except ValueError as error:
            raise ValueError(f"{error}; remove {self.folder} to have it made again") from None
        if name := difference(record, work):
            raise ValueError(
                f"{self.folder} was made from other frames or settings ({name}); "
                "choose a new folder"
            )
        return record


def batch(
    runs: Sequence[str | Path | tuple[Path, ...]],
    request: Request,
    out: Path,
    scheduler: str | None = None,
    monitor: Monitor = unwatched,
    tell: Callable[[Outcome], None] = lambda outcome: None,
    adapt: Callable[[Request, Frames], Request] = lambda request, frames: request,
) -> list[Outcome]:
    """Reconstruct into `out/<run>/`, or `out/<run>/t00001/` and so on for a time-lapse.

    A file, a video or a folder of images counts as a run. So do a folder's single frames together,
    if the request speaks of a stack or a movie, and so do the files of a tuple.
    Several positions go into `out/<run>/position1/` and so on, as do the points of any other axis.
    A cluster's workers must see the runs and `out` at the same paths.
    `adapt` gives each run a request of its own.
    """
    request, out = with_absolute_paths(request), Path(out).absolute()
    sources = named_sources(runs, request)
    outcomes, tasks = list[Outcome](), list[Task]()

    def note(outcome: Outcome) -> None:
        outcomes.append(outcome)
        tell(outcome)

    batch_id = uuid.uuid4().hex
    try:
        for name, inputs in sources.items():
            try:
                own = adapt(request, _opened(inputs, request, batch_id))
                planned = list(planned_tasks(inputs, own, out / name, batch_id))
            except (ValueError, OSError) as error:
                planned = [Outcome(inputs[0], None, "failed", explain(error))]
            for each in planned:
                if isinstance(each, Outcome):
                    note(each)
                else:
                    tasks.append(each)
        ended = run_tasks(tasks, scheduler, monitor) if scheduler else _here(tasks, monitor)
        for outcome in ended:
            note(outcome)
    finally:
        close_sources()
    return outcomes


def _here(tasks: Sequence[Task], monitor: Monitor) -> Iterator[Outcome]:
    """In order. Each result is written while the next is computed."""
    writing: list[Future[Outcome]] = []
    with ThreadPoolExecutor(1, "results") as writer:
        for done, task in enumerate(tasks):
            rest = task.begun(portion(monitor, done, len(tasks)))
            yield from (each.result() for each in writing)
            writing = [writer.submit(rest)]
            monitor(Step((done + 1) / len(tasks)))
        yield from (each.result() for each in writing)


def named_sources(
    runs: Sequence[str | Path | tuple[Path, ...]], request: Request
) -> dict[str, tuple[Path, ...]]:
    """The paths of each run, by the name of its folder of results."""
    sources = separate_sources(runs, request.geometry.reading, request.intent_for(()))
    names = _names(sources)
    for name, count in Counter(map(str.casefold, names)).items():
        if count > 1:
            raise ValueError(
                f"{count} of the runs are named {name}; batch them into separate folders"
            )
    return dict(zip(names, sources, strict=True))


def close_sources() -> None:
    """Those that tasks have kept open in this process, such as a video."""
    _kept_open.cache_clear()


def _names(sources: Sequence[tuple[Path, ...]]) -> list[str]:
    """Of the results' folders: each source's own less its ending, unless only that differs."""

    def plain(first: Path, *others: Path) -> str:
        if others or run_folder(first):
            return (run_folder(first) or first.parent).name
        has_ending = first.suffix.lower() in SUFFIXES
        return first.stem.removesuffix(".ome") if has_ending else first.name

    names = [plain(*source) for source in sources]
    counts = Counter(map(str.casefold, names))
    return [
        source[0].name if counts[name.casefold()] > 1 else name
        for source, name in zip(sources, names, strict=True)
    ]


def planned_tasks(
    inputs: tuple[Path, ...], request: Request, out: Path, batch_id: str
) -> Iterator[Task | Outcome]:
    """A task for each finished stack of one source, and the outcome of each that is not."""
    run, frames = inputs[0], _opened(inputs, request, batch_id)
    work = request.at_index({TIME: frames.usable[0]}).on(frames)
    if work.stack.question and len(work.stack.images) > 1 and work.modality.frames_stand_alone:
        if work.method.uses_stack:
            raise ValueError(f"{work.stack.question}; for heights, --step")
        # A method for one frame leaves only time for them to differ in.
        request = request.model_copy(update={"intent": Intent(movie=True)})
        yield from planned_tasks(inputs, request, out, batch_id)
        return
    work.recipe()  # bad settings are told once, rather than for each time point
    finished = set(frames.finished)
    for series in frames.series(work.request.choice, work.modality.together):
        places = (f"{axis}{n + 1}" for axis, n in series.items() if frames.sizes[axis] > 1)
        home = out.joinpath(*places)
        for time_point in range(frames.time_points):
            if time_point in finished:
                folder = home / f"t{time_point + 1:05d}" if frames.is_time_lapse else home
                was_there = (folder / RECORD).exists()
                one = request.at_index(series | {TIME: time_point})
                yield Task(run, inputs, request, one, home, folder, was_there, batch_id)
            else:
                lost, why = frames.has_lost_frames(time_point), str(frames.cut_short(time_point))
                yield Outcome(
                    run, time_point + 1, "failed" if lost else "left out", why, short=True
                )


def with_absolute_paths(request: Request) -> Request:
    """A worker has another working folder."""
    paths: dict[str, Any] = {
        kind: tuple(each.absolute() for each in getattr(request, kind)) for kind in FILE_KINDS
    }
    if (weights := request.settings.get("weights")) and Path(weights).exists():
        paths["settings"] = request.settings | {"weights": str(Path(weights).absolute())}
    if (bench := request.fza.get("bench")) and Path(bench).is_file():
        paths["fza"] = request.fza | {"bench": str(Path(bench).absolute())}
    return request.model_copy(update=paths)


def _opened(inputs: tuple[Path, ...], request: Request, batch_id: str) -> Frames:
    return _kept_open(inputs, request.geometry.reading, request.files_intent, batch_id)


@lru_cache(maxsize=2)
def _kept_open(inputs: tuple[Path, ...], reading: Reading, intent: Intent, batch_id: str) -> Frames:
    """For one batch, or a long run's list of frames would be read for each time point."""
    return open_frames(*inputs, reading=reading, intent=intent, thorough=True)
