"""Walks the user through a bench's devices and optics, tests them, and saves its profile."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QListWidget,
    QStackedWidget,
    QWidget,
)

from unlensed.app.bench import discovery
from unlensed.app.bench.profile_files import BUILT_IN, load_profile, profile_path, save_profile
from unlensed.app.common.errors import explain
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.dialogs.bench_forms import BenchForms
from unlensed.app.ui.dialogs.device_page import Drivers
from unlensed.app.ui.model.setting_up import ZeroSearch, try_out, zero_search
from unlensed.app.ui.widgets.bench_drawing import BenchDrawing
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.labels import Remark, heading, plain_label
from unlensed.app.ui.widgets.layouts import add_to, resize_within_screen, scrolling
from unlensed.app.worker.client import Ticket, Worker
from unlensed.drivers.camera.gentl import find_cameras
from unlensed.reconstruction.result import Focus

_PARTS = {"light": "Light", "sample": "Sample", "camera": "Sensor", "distance": "Sample to sensor"}


class SetupDialog(QDialog):
    """Open it with the bench disconnected: a device can be opened only once."""

    def __init__(self, session: Session, worker: Worker, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self._worker = session, worker
        self._path = profile_path(session.bench_name)
        self._cancel, self._is_busy = Event(), False
        self._ticket: Ticket | None = None
        self.setWindowTitle("Set up the bench")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.bench = BenchForms(self._path)

    def build(self, drivers: Drivers) -> Iterator[None]:
        """Make its pages, with pauses for the event loop."""
        session, path = self._session, self._path
        profile = session.profile
        if session.bench_name in BUILT_IN:  # saving it must not replace the user's own bench
            with suppress(ValueError, OSError):
                profile = load_profile(path)
        self.search = button("Find cameras", "List the GenICam cameras", self._find_cameras)
        self.autofocus = button(
            "Find it by autofocus",
            "Takes one frame; nothing moves",
            self._find_distance,
            icon_name="image-filter-center-focus",
        )
        self.test = button(
            "Test", "Connect, take a frame and read the position; nothing moves", self._test
        )
        self.back = button("Back", "", lambda: self._turn(-1))
        self.next = button("Next", "", self._next)
        self.save = button("Save and connect", f"Save to {path}", self._save, primary=True)
        yield from self.bench.build(profile, drivers, session.tasks, self.search, self.autofocus)
        yield from self._lay_out()
        for box in self.bench.is_of.values():
            box.toggled.connect(self._show_state)
        self.bench.pages["stage"].driver_changed.connect(self._show_state)
        self.list.currentRowChanged.connect(self._show_state)
        self.list.currentRowChanged.connect(lambda: None if self._is_busy else self.message.say(""))
        self.finished.connect(self._abandon)
        self.go("camera")

    @property
    def step(self) -> str:
        return list(self.bench.steps)[self.list.currentRow()]

    def go(self, step: str) -> None:
        self.list.setCurrentRow(list(self.bench.steps).index(step))

    def _lay_out(self) -> Iterator[None]:
        self.list, self._stack, self.drawing = QListWidget(), QStackedWidget(), BenchDrawing()
        self.list.setObjectName("steps")
        self.list.setFixedWidth(self.drawing.minimumWidth())
        self.message = Remark()
        buttons, grid = QHBoxLayout(), QGridLayout(self)
        for widget in (self.test, self.back, self.next, self.save):
            buttons.addWidget(widget)
        buttons.addWidget(button("Close", "Without saving", self.reject))
        buttons.insertStretch(1)
        buttons.setSpacing(6)
        grid.setHorizontalSpacing(16)
        grid.addWidget(self.list, 0, 0)
        grid.addWidget(self.drawing, 1, 0)
        grid.addWidget(self._stack, 0, 1, 2, 1)
        grid.addWidget(self.message, 2, 0, 1, 2)
        grid.addLayout(buttons, 3, 0, 1, 2)
        resize_within_screen(self, 820, 620)
        for step in self.bench.steps.values():
            yield
            self.list.addItem(step.title)
            self._stack.addWidget(page := scrolling(heading(step.title), steady=True))
            for content in (plain_label(step.purpose, wrap=True), *step.contents):
                yield
                add_to(page, content)
        yield

    def _show_state(self) -> None:
        self.bench.show_fields()
        for number, step in enumerate(self.bench.steps):
            self.list.item(number).setHidden(not self.bench.applies(step))
        self.bench.unchecked.discard(self.step)
        self._stack.setCurrentIndex(self.list.currentRow())
        staged = self.bench.applies("limits")
        self.drawing.show_parts(
            _PARTS | ({"stage": "Stage", "limits": "Safe limits"} if staged else {}),
            self.bench.steps[self.step].lit,
        )
        steps = self.bench.steps_to_take
        self.back.setEnabled(self.step != steps[0])
        self.next.setEnabled(self.step != steps[-1])
        for control in (self.search, self.test, self.autofocus, self.save):
            control.setEnabled(not self._is_busy)

    def _turn(self, by: int) -> None:
        steps = self.bench.steps_to_take
        self.go(steps[steps.index(self.step) + by])

    def _next(self) -> None:
        """Unless the profile's first fault is on this page."""
        try:
            self.bench.profile()
        except ValueError as error:
            step, message = self.bench.point_at(explain(error), [self.step])
            if step:
                self.message.say(message, failed=True)
                return
        self._turn(1)

    def _fail(self, message: str) -> None:
        step, message = self.bench.point_at(message, self.bench.steps_to_take)
        if step:
            self.go(step)
        self.message.say(message, failed=True)

    def _find_cameras(self) -> None:
        page = self.bench.pages["camera"]
        producer = (page.table() or {}).get("producer")

        def search() -> discovery.Cameras:
            if producer:
                return discovery.Cameras(find_cameras([Path(producer)]), [])
            return discovery.genicam_cameras()

        def show(cameras: discovery.Cameras) -> None:
            names = [f"{each.name}, serial number {each.serial_number}" for each in cameras.found]
            text = "\n".join(names + cameras.problems) or "No camera was found."
            self.message.say(text, failed=not cameras.found)
            if cameras.found:
                page.choose("genicam")
                assert page.form
                page.form.suggest("serial_number", [x.serial_number for x in cameras.found])
                page.form.fill("serial_number", cameras.found[0].serial_number)

        self._attempt("Looking for cameras…", search, show)

    def _test(self) -> None:
        try:
            profile = self.bench.trial_profile(with_optics=False)
        except ValueError as error:
            self._fail(explain(error))
            return
        ask = self._session.ask
        self._attempt("Testing…", lambda: try_out(profile, ask, self._cancel), self.message.say)

    def _find_distance(self) -> None:
        try:
            profile = self.bench.trial_profile(with_optics=True)
            z_um = self.bench.standing.value().now_at_um if profile.stage else None
        except ValueError as error:
            self._fail(explain(error))
            return

        def search(prepared: ZeroSearch) -> None:
            self._work("Focusing…")
            self._ticket = ticket = self._worker.submit(lambda: prepared.job)
            self._session.tasks.watch(
                ticket.future, lambda x: found(prepared, x), self._rest, self._fail, self
            )

        def found(prepared: ZeroSearch, focus: Focus) -> None:
            try:
                at_zero_um, how = prepared.outcome(focus)
            except ValueError as error:
                self.message.say(str(error), failed=True)
                return
            self.bench.take_distance(at_zero_um)
            self.message.say(how)

        ask = self._session.ask
        self._attempt(
            "Waiting for a frame…", lambda: zero_search(profile, z_um, ask, self._cancel), search
        )

    def _save(self) -> None:
        if unseen := [x for x in self.bench.steps_to_take if x in self.bench.unchecked]:
            self.go(unseen[0])
            self.message.say("Check this page, and then save again.")
            return
        try:
            save_profile(profile := self.bench.profile(), self._path)
        except (ValueError, OSError) as error:
            self._fail(explain(error))
            return
        self._session.profile, self._session.bench_name = profile, self._path
        self.accept()

    def _attempt(self, text: str, work: Callable[[], Any], done: Callable[[Any], object]) -> None:
        self._work(text)
        self._session.tasks.run(work, done, self._rest, self._fail, owner=self)

    def _work(self, text: str) -> None:
        self._is_busy = True
        self.message.say(text)
        self._show_state()

    def _rest(self) -> None:
        self._is_busy = False
        self._show_state()

    def _abandon(self) -> None:
        self._cancel.set()
        if self._ticket:
            self._ticket.cancel()
