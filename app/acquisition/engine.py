"""Runs a plan on a bench."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, Self

from unlensed.app.acquisition.awake import kept_awake
from unlensed.app.acquisition.checks import check_plan, check_space
from unlensed.app.acquisition.clock import RunClock
from unlensed.app.acquisition.writer_thread import WriterThread
from unlensed.app.bench.bench import Bench
from unlensed.app.common.errors import explain
from unlensed.app.runs.manifest import Manifest, Status, read_manifest
from unlensed.app.runs.plan import Plan, check_frame_count
from unlensed.app.runs.run_writer import RunWriter
from unlensed.app.runs.shots import HEIGHT, TIME, Shot
from unlensed.app.storage.files import checked_new
from unlensed.app.storage.write_faults import writing
from unlensed.drivers.camera.protocol import Frame
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.reconstruction.version import software_version

State = Literal["checking", "moving", "exposing", "exposed", "waiting", "writing"]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    state: State
    done: int
    total: int
    frame: Frame | None = None
    """In the state `exposed`: the new frame, and its shot."""
    shot: Shot | None = None


class Acquisition:
    """`run` blocks, and `cancel` may be called from any thread.

    Whatever ends it, the stage halts, the light is as it was, every exposed frame is written, and
    `run.json` tells how it ended. A plan that is refused leaves nothing on disk. After a
    complete run the stage goes back to the first height, so that the next run repeats this one.
    """

    def __init__(
        self,
        bench: Bench,
        plan: Plan,
        folder: str | Path,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        if not bench.profile.setup.has_heights and "heights" not in plan.model_fields_set:
            plan = plan.model_copy(update={"heights": 1})
        if bench.profile.optics.at_once:  # every frame is in colour
            plan = plan.model_copy(update={"colour": False})
        self._bench, self.plan, self.folder = bench, plan, Path(folder)
        self._on_progress, self._setup = on_progress, bench.profile.setup
        self._cancel = threading.Event()
        self._earlier: Manifest | None = None
        self._black, self._done = self._setup.takes_black_frames(bench), 0

    @property
    def _total(self) -> int:
        return self.plan.frame_count * self.plan.shots_per_height(self._setup, self._black)

    @classmethod
    def resuming(
        cls,
        bench: Bench,
        folder: str | Path,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> Self:
        """The stacks that an interrupted run still lacks, at its heights and camera settings."""
        earlier = read_manifest(Path(folder), thorough=True)
        if earlier.status in ("complete", "recording") or earlier.plan.burst:
            what = "a burst" if earlier.plan.burst else earlier.status
            raise ValueError(f"{folder} is {what}, so it cannot be resumed")
        measured = earlier.bench.optics.model_dump(include={"black_level", "crosstalk"})
        optics = bench.profile.optics.model_copy(update=measured)
        now = optics, bench.profile.setup, bench.camera.info.name
        if (earlier.bench.optics, earlier.bench.setup, earlier.camera) != now:
            raise ValueError(
                f"{folder} was recorded with another camera or other optics, on the bench "
                f"{earlier.bench.name!r}; choose that bench"
            )
        acquisition = cls(bench, earlier.plan, folder, on_progress)
        acquisition._earlier, acquisition._black = earlier, earlier.black_frames
        return acquisition

    def cancel(self) -> None:
        self._cancel.set()
        if self._bench.stage:
            with suppress(DeviceError):
                self._bench.stage.stop()

    def run(self) -> Manifest:
        """Raises `Cancelled`, or the error that made it fail."""
        bench = self._bench
        with ExitStack() as held:
            held.enter_context(bench.camera.reserved())
            if bench.stage:
                held.enter_context(bench.stage.reserved())
            held.enter_context(kept_awake(bench.profile, self.plan))
            writer = self._begin()
            self._queue = WriterThread(writer)
            try:
                earlier = writer.manifest.frames
                self._clock = RunClock(earlier[-1].time.timestamp() if earlier else None)
                with bench.lit(True):
                    (self._burst if self.plan.burst else self._stacks)(writer.manifest)
                self._report("writing")
                self._queue.drain()
                self._queue.check()
            except BaseException as error:
                self._end_early(writer, error)
                raise
            with writing(writer.folder, writer.folder):
                writer.close("complete")
            self._go_back(writer.manifest.heights_um)
            return writer.manifest

    def _begin(self) -> RunWriter:
        bench, plan, earlier = self._bench, self.plan, self._earlier
        self._enter("checking")
        folder = self.folder.absolute() if earlier else checked_new(self.folder)
        check_plan(bench, plan)
        check_frame_count(self._total)
        heights_um: tuple[float, ...] = ()
        if plan.moves:
            if not bench.stage:
                raise ValueError("this bench has no stage, so it can record only one height")
            if earlier:
                heights_um = earlier.heights_um
            else:
                heights_um = plan.heights_um(bench.stage.refresh().z_um, bench.stage.limits.sign)
            bench.stage.check_stack(heights_um)
        if earlier:
            self._done = len(earlier.whole_stacks()) * earlier.stack_size
            if earlier.layout:
                bench.camera.configure(earlier.layout.capture)
        check_space(bench, plan, self._total - self._done, folder)
        if not plan.colour:
            bench.light_as_usual(self._cancel)
        if earlier:
            return RunWriter.reopen(folder, earlier)
        bench.measure_crosstalk(self._cancel)
        self._setup.prepare_run(bench, self._cancel)
        manifest = Manifest(
            id=uuid.uuid4(),
            status="recording",
            software_version=software_version(),
            bench=bench.profile,
            camera=bench.camera.info.name,
            sensor_shape=(bench.camera.info.height, bench.camera.info.width),
            plan=plan,
            heights_um=heights_um,
            black_frames=self._black,
        )
        return RunWriter.create(folder, manifest, bench.references)

    def _stacks(self, manifest: Manifest) -> None:
        first = max(manifest.by_time_point(), default=-1) + 1
        time_points = range(first, first + manifest.stacks_lacking)
        due, measured_um = time.monotonic(), None
        for shot in self.plan.shots(self._setup, manifest.heights_um, time_points, self._black):
            if shot.begins(TIME):
                if due > time.monotonic():
                    self._wait_in_the_dark(due)
                # A late stack shifts the later ones; catching up would crowd them together.
                due = max(due, time.monotonic() - 1) + self.plan.interval_s
            if shot.begins(HEIGHT):
                measured_um = self._go(shot.z_um, manifest.heights_um)
            frame = self._expose(shot)
            if shot.z_um is not None:
                self._check_stage_stayed(measured_um)
            self._keep(frame, replace(shot, z_measured_um=measured_um))

    def _expose(self, shot: Shot) -> Frame:
        bench = self._bench
        if shot.mask is not None:
            bench.change_mask(shot.mask, self._cancel)
        light = shot.light
        lit = bench.lit(False) if light == "black" else bench.showing(light, self._cancel)
        with self._setup.posed(bench, shot.index), lit:
            self._enter("exposing")
            self._clock.awaiting()
            return bench.camera.snap(self._cancel, self.plan.average)

    def _burst(self, manifest: Manifest) -> None:
        z_um = manifest.heights_um[0] if manifest.heights_um else None
        measured_um = self._go(z_um, manifest.heights_um)
        shots = self.plan.shots(self._setup, manifest.heights_um, range(self.plan.burst))
        self._enter("exposing")
        self._clock.awaiting()
        self._bench.camera.burst(
            self.plan.burst,
            lambda frame: self._keep(frame, replace(next(shots), z_measured_um=measured_um)),
            self._cancel,
        )

    def _go(self, z_um: float | None, heights_um: tuple[float, ...]) -> float | None:
        """The measured z, if it can be trusted."""
        if not (stage := self._bench.stage):
            return None
        if z_um is None:
            state = stage.refresh()
            return None if state.doubt else state.z_um
        self._enter("moving")
        # Nearer to its own height than to the next, however loose the tolerance is.
        finest_um = min((abs(b - a) for a, b in pairwise(heights_um)), default=math.inf)
        return stage.approach(z_um, within_um=finest_um / 2)

    def _go_back(self, heights_um: tuple[float, ...]) -> None:
        if len(heights_um) < 2 or not (stage := self._bench.stage) or self._cancel.is_set():
            return
        self._report("moving")
        try:
            stage.approach(heights_um[0])
        except Cancelled:
            pass  # every frame is stored
        except DeviceError as error:
            raise DeviceError(
                f"the run is complete, but the stage did not go back to its first height: {error}"
            ) from error

    def _check_stage_stayed(self, measured_um: float | None) -> None:
        stage = self._bench.stage
        assert stage and measured_um is not None
        if abs(stage.trusted_z_um() - measured_um) > stage.tolerance_um:
            raise DeviceError("the stage moved during the exposure")

    def _keep(self, frame: Frame, shot: Shot) -> None:
        if (time_s := self._clock.time_of(frame.time_s)) != frame.time_s:
            frame = replace(frame, time_s=time_s)
        self._queue.put(frame, shot, wait=not self.plan.burst)
        self._done += 1
        self._on_progress(Progress("exposed", self._done, self._total, frame, shot))

    def _wait_in_the_dark(self, due: float) -> None:
        self._bench.switch_light(False)
        self._enter("waiting")
        while (left_s := due - time.monotonic()) > 0:
            self._cancel.wait(min(left_s, 0.1))
            self._check_going()
        self._bench.switch_light(True)

    def _enter(self, state: State) -> None:
        self._report(state)
        self._check_going(writing=state != "checking")

    def _report(self, state: State) -> None:
        self._on_progress(Progress(state, self._done, self._total))

    def _check_going(self, *, writing: bool = True) -> None:
        if self._cancel.is_set():
            raise Cancelled("the recording was cancelled")
        if self._bench.stage:
            self._bench.stage.wait(0)
        if writing:
            self._queue.check()

    def _end_early(self, writer: RunWriter, error: BaseException) -> None:
        self.cancel()  # halts the stage, and ends an exposure that Ctrl-C left going
        self._queue.drain()
        status: Status = "aborted" if isinstance(error, Cancelled | KeyboardInterrupt) else "failed"
        message = "interrupted" if isinstance(error, KeyboardInterrupt) else explain(error)
        try:
            self._queue.check()
        except Exception as lost:
            status, message = "failed", explain(lost)
        try:
            writer.close(status, message)
        except OSError as close_error:
            _log.warning("Could not store the run's status: %s", explain(close_error))
