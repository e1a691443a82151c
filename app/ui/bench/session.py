"""The window's bench: connecting to it, watching it and recording on it."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QWidget

from unlensed.app.acquisition.engine import Acquisition, Progress
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile import Profile
from unlensed.app.common.quantities import counted
from unlensed.app.frames.live_frames import LiveFrames
from unlensed.app.modalities.modality import modality_named
from unlensed.app.runs.plan import Plan
from unlensed.app.runs.shots import TIME, Shot
from unlensed.app.ui.model.scene import Scene, live_scene
from unlensed.app.ui.widgets.controls import confirm
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.drivers.camera.protocol import Frame
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.drivers.stage.guard import GuardedStage

_FRAME_POLL_MS, _STAGE_POLL_MS = 8, 250
_BURST_SHOWN_S = 1 / 15  # a burst may bring a thousand frames a second
_HELD_FRAMES, _HELD_BYTES = 32, 1e9  # whichever is more, of the stack being recorded


class Session(QObject):
    changed = Signal()
    """The connection, a setting, or what the bench is busy with."""
    scene_ready = Signal(object)
    progressed = Signal(object)
    recording = Signal()
    """Just before a new run begins."""
    recorded = Signal()
    time_point_recorded = Signal(object, int)
    """A run's folder, and the number of a time point whose last frame is on its way there."""
    told = Signal(str)

    def __init__(self, window: QWidget, tasks: Tasks, bench_name: str | Path | None) -> None:
        super().__init__(window)
        self.bench_name = bench_name
        """A profile's file or a built-in name. None is the user's own."""
        self.tasks, self._window = tasks, window
        self.profile: Profile | None = None
        self.bench: Bench | None = None
        self.light_on = False
        self.activity: str | None = None
        """What has the bench to itself, in the status bar's words."""
        self.is_recording = False
        self.acquisition: Acquisition | None = None
        self.last_run: Path | None = None
        self._cancel = Event()
        self._seen = 0
        self._reading_stage = self._seen_moving = False
        self._moves = 0
        self._stack: list[tuple[Frame, Shot]] = []
        self._reports = deque[Progress]()
        self._report_due = 0.0
        self._recording: tuple[Path, Plan] | None = None
        self._shown: Scene | None = None
        self._opening: list[Bench] = []
        for interval_ms, poll in (
            (_FRAME_POLL_MS, self._poll_camera),
            (_STAGE_POLL_MS, self._poll_stage),
        ):
            timer = QTimer(self, interval=interval_ms, timerType=Qt.TimerType.PreciseTimer)
            timer.timeout.connect(poll)
            timer.start()

    @property
    def live(self) -> bool:
        return bool(self.bench and self.bench.camera.live)

    @property
    def last_plan(self) -> Plan | None:
        return self._recording[1] if self._recording else None

    @property
    def is_streaming(self) -> bool:
        """Whether a burst's frames are arriving, so the stage is at rest and the program busy."""
        return bool((acquisition := self.acquisition) and acquisition.plan.burst and self._stack)

    @property
    def can_be_stopped(self) -> bool:
        """Whether anything is going on, or about to. `changed` follows it."""
        return bool(self.activity or self._moves or self._seen_moving)

    def connect_bench(self, profile: Profile) -> None:
        """In place of any that is connected."""
        old, self.bench, self.profile = self.bench, None, profile

        def connect() -> Bench:
            if old:
                old.close()
            self._opening.append(bench := Bench(profile, self.ask))
            self.light_on = bool(bench.light and bench.light.call(lambda light: light.is_on()))
            return bench

        def connected(bench: Bench) -> None:
            self._opening.clear()
            self.bench, self._seen = bench, 0
            self._live = LiveFrames(bench)
            self.set_live(True)

        self.occupy("Connecting", connect, connected)

    def disconnect_bench(self, then: Callable[[], object] = lambda: None) -> None:
        old, self.bench = self.bench, None
        self.occupy("Disconnecting", old.close if old else lambda: None, lambda _: then())

    def set_live(self, live: bool) -> None:
        if self.bench:
            self.bench.camera.set_live(live)
        self.changed.emit()

    def freeze(self) -> None:
        """Stop the live view, and keep its last frames on show."""
        self.set_live(False)
        if self._shown and self._shown.passing:
            self._emit(replace(self._shown, passing=False, time_s=time.time()))

    def use(self, work: Callable[[Bench], object]) -> None:
        """Something brief, in the background."""
        if bench := self.bench:
            self.tasks.run(lambda: work(bench), ended=self.changed.emit)

    def move(self, work: Callable[[GuardedStage], object]) -> None:
        """Stop also cancels a move that has been asked for but not begun."""
        if not (self.bench and (stage := self.bench.stage)):
            return
        cancel = self._cancel

        def unless_stopped() -> None:
            with stage.reserved():
                if cancel.is_set():
                    raise Cancelled
                work(stage)

        def ended() -> None:
            self._moves -= 1
            self.changed.emit()

        self._moves += 1
        self.changed.emit()
        self.tasks.run(unless_stopped, ended=ended)

    def take(self, activity: str, work: Callable[[Bench, Event], object]) -> None:
        """Something that needs the bench to itself. The event is set by Stop."""
        if bench := self.bench:
            cancel = self._cancel
            self.occupy(activity, lambda: work(bench, cancel))

    def set_profile(self, profile: Profile) -> None:
        """The same devices, with other geometry. Later runs store it."""
        if self.bench:
            self.bench.profile = self.profile = profile
            if frame := self.bench.camera.latest:
                self._show_newest(self.bench, frame)
            self.changed.emit()

    def switch_light(self, on: bool) -> None:
        def switch(bench: Bench) -> None:
            bench.switch_light(on)
            self.light_on = on

        self.use(switch)

    def record(self, plan: Plan | None, folder: Path) -> None:
        """Without a plan, resume the run in `folder`."""
        if not (bench := self.bench) or self.activity:
            return
        if plan:
            self.recording.emit()
        cancel = self._cancel

        report = self._reports.append

        def run() -> str:
            self.acquisition = (
                Acquisition(bench, plan, folder, report)
                if plan
                else Acquisition.resuming(bench, folder, report)
            )
            self._recording = folder, self.acquisition.plan
            try:
                if cancel.is_set():
                    self.acquisition.cancel()
                manifest = self.acquisition.run()
                self.last_run = folder
                news = f"Recorded {counted(len(manifest.frames), 'frame')} in {folder}"
                return "; ".join(filter(None, [news, manifest.message]))
            except Cancelled:
                raise ValueError(
                    f"the recording was cancelled. Any frames so far are in {folder}"
                ) from None
            finally:
                self.acquisition = None

        def done(news: str) -> None:
            self.told.emit(news)
            self.recorded.emit()

        self._stack, self.is_recording = [], True
        self.occupy("Recording", run, done)

    def stop(self) -> None:
        """Halt the stage, and cancel whatever the bench is doing."""
        self._cancel.set()
        self._cancel = Event()
        if acquisition := self.acquisition:
            acquisition.cancel()
        elif self.bench and self.bench.stage:
            self.tasks.watch(self.bench.stage.stop(), ended=self.changed.emit)

    def ask(self, request: str) -> Future[bool]:
        """From any thread."""
        answer: Future[bool] = Future()

        def show() -> None:
            box = confirm(
                self._window, request, lambda yes: None if answer.done() else answer.set_result(yes)
            )
            self.tasks.watch(answer, ended=lambda: answer.cancelled() and box.close())

        self.tasks.post(show)
        return answer

    def occupy(
        self, activity: str, work: Callable[[], Any], done: Callable[[Any], object] = lambda _: None
    ) -> None:
        def free() -> None:
            self._take_reports()
            self.activity, self.is_recording = None, False
            self.changed.emit()

        self.activity = activity
        self.changed.emit()
        self.tasks.run(work, done, free)

    def close(self) -> None:
        self.stop()
        self.tasks.close()
        for bench in filter(None, [self.bench, *self._opening]):
            bench.close()
        self.bench = None

    def _poll_camera(self) -> None:
        if not self.bench:
            return
        if self._reports and time.monotonic() >= self._report_due:
            self._take_reports()
        camera = self.bench.camera
        if failure := camera.failure:
            camera.failure = None
            self.tasks.failed.emit(f"{failure}. Press Live to try again, or connect anew")
            self.changed.emit()
        if camera.frame_count != self._seen and (frame := camera.latest) and camera.live:
            self._seen = camera.frame_count
            if not self.is_recording:
                self._show_newest(self.bench, frame)

    def _poll_stage(self) -> None:
        stage = self.bench and self.bench.stage
        if not stage or self._reading_stage:
            return

        def read() -> None:
            with suppress(DeviceError):  # the stage's doubt shows it
                stage.refresh_if_idle()

        def ended() -> None:
            self._reading_stage = False
            if self._seen_moving != (moving := stage.under_way):  # as by a joystick
                self._seen_moving = moving
                self.changed.emit()

        self._reading_stage = True
        self.tasks.run(read, ended=ended)

    def _take_reports(self) -> None:
        """All that the recording has reported since the last time, with one redraw."""
        reports = [self._reports.popleft() for _ in range(len(self._reports))]
        if not (reports and self._recording):
            return
        (folder, plan), newest = self._recording, None
        if plan.burst:
            self._report_due = time.monotonic() + _BURST_SHOWN_S
            reports = [*[each for each in reports[:-1] if each.frame][-1:], reports[-1]]
        for progress in reports:
            self.progressed.emit(progress)
            if progress.frame and progress.shot:
                earlier = [] if progress.shot.begins(TIME) else self._stack
                most = max(_HELD_FRAMES, int(_HELD_BYTES / progress.frame.pixels.nbytes))
                self._stack = [*earlier, (progress.frame, progress.shot)][-most:]
                stack_size = progress.total // plan.time_points
                newest, is_whole = progress, not plan.burst and progress.done % stack_size == 0
                if is_whole:
                    self.time_point_recorded.emit(folder, progress.shot.index[TIME] + 1)
        if newest:
            title = f"Recording, frame {newest.done:,} of {newest.total:,}"
            if newest.done == newest.total:
                title = f"Recorded: {folder.name}"
            self._show(
                self._stack, title, passing=not (is_whole and len(self._stack) == stack_size)
            )

    def _show_newest(self, bench: Bench, frame: Frame) -> None:
        z_um = bench.stage.state.z_um if bench.stage else None
        shot = Shot(mask=bench.mask_in_place, z_measured_um=z_um)
        self._show([(frame, shot)], bench.camera.info.name, passing=bench.camera.live)

    def _show(self, taken: list[tuple[Frame, Shot]], title: str, *, passing: bool) -> None:
        setup = self._live.bench.profile.setup
        stack = self._live.hold(taken, modality_named(setup.modality).together)
        scene = live_scene(stack, taken[-1][0], title, passing=passing)
        if scene.stacked and not passing:  # the stage goes back to the first, and so does the view
            scene = replace(scene, index=0, pixels=taken[0][0].pixels, distance_um=scene.first_um)
        self._emit(scene)

    def _emit(self, scene: Scene) -> None:
        self._shown = scene
        self.scene_ready.emit(scene)
