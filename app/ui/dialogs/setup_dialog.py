"""Walks the user through a bench's devices and optics, tests them, and saves its profile."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

from pydantic import Field
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QListWidget,
    QStackedWidget,
    QWidget,
)

from unlensed.app.bench import discovery
from unlensed.app.bench.profile import Profile
from unlensed.app.bench.profile_files import BUILT_IN, load_profile, profile_path, save_profile
from unlensed.app.bench.profile_tables import TABLES, profile_from_tables, profile_to_tables
from unlensed.app.bench.setup import setup_models
from unlensed.app.common.errors import explain
from unlensed.app.common.quantities import LENGTH
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.dialogs.device_page import DevicePage, Drivers
from unlensed.app.ui.model.scene import PLACEHOLDER_DISTANCE_UM
from unlensed.app.ui.model.setting_up import ZeroSearch, try_out, zero_search
from unlensed.app.ui.model.wording import OPTICS_FOLDS, SETUP_FOLDS
from unlensed.app.ui.widgets.bench_drawing import BenchDrawing
from unlensed.app.ui.widgets.controls import (
    Folded,
    Remark,
    add_to,
    button,
    heading,
    plain_label,
    resize_within_screen,
    scrolling,
    tint,
)
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.theme import AMBER
from unlensed.app.worker.client import Ticket, Worker
from unlensed.drivers.camera.gentl import find_cameras
from unlensed.reconstruction.result import Focus
from unlensed.resources.settings import Settings

_DISTANCE = "distance_at_zero"
_PARTS = {"light": "Light", "sample": "Sample", "camera": "Sensor", "distance": "Sample to sensor"}
_BY_HAND = (
    "You will be asked to set each height by hand. The first request is a run-up, a little nearer "
    "the sensor, where no frame is taken. Coming to every height from that side takes up the "
    "screw's play."
)
_MADE_UP = "These values are still the simulated bench's. Check each against your own."


class _Name(Settings):
    name: str = Field("My bench", title="Name of the bench", description="It is stored with runs")


class _Standing(Settings):
    now_at_um: float | None = Field(
        None, title="The stage is now at z", description="Counted as the safe limits are"
    )


@dataclass(frozen=True)
class _Step:
    title: str
    purpose: str
    lit: tuple[str, ...]
    """The parts of the drawing that it is about."""
    contents: list[QWidget]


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
        self.pages: dict[str, DevicePage] = {}
        self.forms: dict[str, Form[Any]] = {}

    def build(self, drivers: Drivers) -> Iterator[None]:
        """Make its pages, with pauses for the event loop."""
        session, path = self._session, self._path
        profile = session.profile
        if session.bench_name in BUILT_IN:  # saving it must not replace the user's own bench
            with suppress(ValueError, OSError):
                profile = load_profile(path)
        tables = profile_to_tables(profile) if profile else {}
        self._setups = setup_models()
        for kind, names in drivers.items():
            yield
            self.pages[kind] = DevicePage(kind, names, tables.get(kind, {}), session.tasks)
        yield from self._make_forms(tables)
        self._was_simulated = (self.pages["camera"].name or "").startswith("simulated")
        self._unchecked = set[str]()
        """The steps whose values came from a simulated bench, until the user has seen them."""
        self._made_up = {key: _warning(_MADE_UP) for key in ("optics", "distance", *self._setups)}
        self.by_hand = _warning(_BY_HAND)
        self.is_of = {name: QCheckBox(setup.offer) for name, setup in self._setups.items()}
        """For each modality with a table, whether this is a bench of it."""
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
        self._steps = self._make_steps()
        yield from self._lay_out()
        for name, box in self.is_of.items():
            box.setChecked(name in tables)
            box.toggled.connect(self._show_state)
        self.pages["stage"].driver_changed.connect(self._stage_changed)
        self.pages["camera"].driver_changed.connect(self._camera_changed)
        self.list.currentRowChanged.connect(self._show_state)
        self.list.currentRowChanged.connect(lambda: None if self._is_busy else self.message.say(""))
        self.finished.connect(self._abandon)
        self.go("camera")

    @property
    def step(self) -> str:
        return list(self._steps)[self.list.currentRow()]

    def go(self, step: str) -> None:
        self.list.setCurrentRow(list(self._steps).index(step))

    def profile(self) -> Profile:
        return profile_from_tables(self._tables(), self._path.parent)

    def _make_forms(self, tables: dict[str, Any]) -> Iterator[None]:
        optics = dict(tables.get("optics", {}))
        at_zero = {_DISTANCE: optics.pop(_DISTANCE, None)}
        models = {key: model for key, model in (TABLES | self._setups).items() if key != "optics"}
        for key, model in models.items():
            yield
            self.forms[key] = Form(model, tables.get(key), folds=SETUP_FOLDS)
        yield
        self.forms["optics"] = Form(
            TABLES["optics"], optics, without=[_DISTANCE], folds=OPTICS_FOLDS
        )
        yield
        self.forms["distance"] = Form(TABLES["optics"], at_zero, only=[_DISTANCE])
        self.name = Form(_Name, {"name": tables.get("name")} if self._path.exists() else {})
        self.standing = Form(_Standing)

    def _make_steps(self) -> dict[str, _Step]:
        forms, pages, made_up = self.forms, self.pages, self._made_up
        capture = Folded("Exposure and region to start with", forms["capture"])
        return {
            "camera": _Step(
                "Camera",
                "Choose the camera, or let the program find it. Test takes one frame.",
                ("camera",),
                [self.name, pages["camera"], self.search, capture],
            ),
            "stage": _Step(
                "Stage",
                "A stage changes the gap between sample and sensor. With frames at several "
                "heights, phase comes without its twin image.",
                ("stage",),
                [pages["stage"], self.by_hand],
            ),
            "limits": _Step(
                "Safe limits",
                "The stage makes no move until both limits are set. Leave a clear gap between "
                "sample and sensor at the nearer one.",
                ("limits",),
                [forms["limits"]],
            ),
            "light": _Step(
                "Light",
                "Only for a source that the program should switch, as for dark frames or colour.",
                ("light",),
                [pages["light"]],
            ),
            **{
                name: _Step(
                    setup.title or name,
                    "For holograms, leave this unticked and go on.",
                    ("sample",),
                    [self.is_of[name], made_up[name], forms[name]],
                )
                for name, setup in self._setups.items()
            },
            "optics": _Step(
                "Optics",
                "Every length in a result rests on these. The pixel size is in the sensor's data "
                "sheet.",
                ("light", "camera"),
                [made_up["optics"], forms["optics"]],
            ),
            "distance": _Step(
                "Distance",
                "Put in a thin sample with fine detail, such as beads or a chart, and let "
                "autofocus find the distance. A rough value will do, as you can refocus later.",
                ("distance",),
                [made_up["distance"], forms["distance"], self.standing, self.autofocus],
            ),
        }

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
        grid.setHorizontalSpacing(16)
        grid.addWidget(self.list, 0, 0)
        grid.addWidget(self.drawing, 1, 0)
        grid.addWidget(self._stack, 0, 1, 2, 1)
        grid.addWidget(self.message, 2, 0, 1, 2)
        grid.addLayout(buttons, 3, 0, 1, 2)
        resize_within_screen(self, 820, 620)
        for step in self._steps.values():
            yield
            self.list.addItem(step.title)
            self._stack.addWidget(page := scrolling(heading(step.title), steady=True))
            add_to(page, plain_label(step.purpose, wrap=True), *step.contents)
        yield

    def _tables(self) -> dict[str, Any]:
        tables: dict[str, Any] = {key: form.typed() for key, form in self.forms.items()}
        tables["optics"] |= tables.pop("distance")
        tables["name"] = self.name.value().name
        tables |= {kind: table for kind, page in self.pages.items() if (table := page.table())}
        if "stage" not in tables:
            del tables["limits"]
        for name, box in self.is_of.items():
            if not box.isChecked():
                del tables[name]
        return tables

    def _trial_profile(self, *, with_optics: bool) -> Profile:
        """Enough to connect. With no limits it cannot move, and the distance does not matter."""
        tables = self._tables()
        distance = {_DISTANCE: LENGTH.format(PLACEHOLDER_DISTANCE_UM)}
        for_now = {} if with_optics else {"wavelength": "532nm", "pitch": "1um"}
        if "wavelengths" in tables["optics"]:
            for_now.pop("wavelength", None)
        tables["optics"] = distance | for_now | tables["optics"]
        if "limits" in tables:
            limits = {key: x for key, x in tables["limits"].items() if key not in ("min", "max")}
            tables["limits"] = limits if with_optics else {"away": "+z"} | limits
        return profile_from_tables(tables, self._path.parent)

    def _applies(self, step: str) -> bool:
        if step == "distance":
            return bool(self.forms["distance"].keys_on_show)
        return step != "limits" or bool(self.pages["stage"].name)

    def _forms_of(self, step: str) -> list[Form[Any]]:
        if step in self.is_of and not self.is_of[step].isChecked():
            return []
        own = self.pages[step].form if step in self.pages else self.forms[step]
        more = {"camera": [self.forms["capture"]], "distance": [self.standing]}.get(step, [])
        return [*filter(None, [own]), *more]

    def _show_state(self) -> None:
        unused = set[str]()
        for name, box in self.is_of.items():
            self.forms[name].setVisible(box.isChecked())
            unused.update(self._setups[name].unused_optics if box.isChecked() else ())
        for form in (self.forms["optics"], self.forms["distance"]):
            for key in form.editors:
                form.show_only_if(key not in unused, key)
        stage = self.pages["stage"].name
        self.by_hand.setVisible(stage == "manual")
        self.forms["limits"].show_only_if(stage != "manual", "tolerance", "top_speed")
        self.standing.setVisible(bool(stage))
        for number, step in enumerate(self._steps):
            self.list.item(number).setHidden(not self._applies(step))
        self._unchecked.discard(self.step)
        self._stack.setCurrentIndex(self.list.currentRow())
        self.drawing.show_parts(
            _PARTS | ({"stage": "Stage", "limits": "Safe limits"} if stage else {}),
            self._steps[self.step].lit,
        )
        steps = list(filter(self._applies, self._steps))
        self.back.setEnabled(self.step != steps[0])
        self.next.setEnabled(self.step != steps[-1])
        for control in (self.search, self.test, self.autofocus, self.save):
            control.setEnabled(not self._is_busy)

    def _turn(self, by: int) -> None:
        steps = list(filter(self._applies, self._steps))
        self.go(steps[steps.index(self.step) + by])

    def _next(self) -> None:
        """Unless the profile's first fault is on this page."""
        try:
            self.profile()
        except ValueError as error:
            step, message = self._point_at(explain(error), [self.step])
            if step:
                self.message.say(message, failed=True)
                return
        self._turn(1)

    def _stage_changed(self) -> None:
        """What was right for one stage is not for another, and a wrong limit is dangerous."""
        self.forms["limits"].fill_all({})
        self._show_state()

    def _camera_changed(self) -> None:
        self.forms["capture"].fill_all({})
        if self._was_simulated and not (self.pages["camera"].name or "").startswith("simulated"):
            # The optics stay, but must not pass unseen for those of a real bench.
            self._was_simulated = False
            for step, label in self._made_up.items():
                if any(form.typed() for form in self._forms_of(step)):
                    self._unchecked.add(step)
                    label.show()
            for page in (self.pages["stage"], self.pages["light"]):
                if page.name == "simulated":
                    page.choose(None)

    def _point_at(self, message: str, steps: list[str]) -> tuple[str | None, str]:
        """Show a fault at its fields, if it is about one of these steps. Returns which."""
        table, text = "", message
        if named := re.match(r"\[(\w+)\] (.*)", message):
            table, text = named.groups()
        about = {"capture": ["camera"], "optics": ["optics", "distance"]}.get(table, [table])
        steps = [step for step in steps if step in about or not table]
        for step in steps:
            for form in self._forms_of(step):
                if worded := form.point_at(text, by_words=bool(table) or step == "limits"):
                    return step, worded
        return (about[0], text) if about[0] in steps and "missing" not in text else (None, message)

    def _fail(self, message: str) -> None:
        step, message = self._point_at(message, list(filter(self._applies, self._steps)))
        if step:
            self.go(step)
        self.message.say(message, failed=True)

    def _find_cameras(self) -> None:
        page = self.pages["camera"]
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
            profile = self._trial_profile(with_optics=False)
        except ValueError as error:
            self._fail(explain(error))
            return
        ask = self._session.ask
        self._attempt("Testing…", lambda: try_out(profile, ask, self._cancel), self.message.say)

    def _find_distance(self) -> None:
        try:
            profile = self._trial_profile(with_optics=True)
            z_um = self.standing.value().now_at_um if profile.stage else None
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
            self.forms["distance"].fill(_DISTANCE, LENGTH.format(at_zero_um))
            self._made_up["distance"].hide()
            self.message.say(how)

        ask = self._session.ask
        self._attempt(
            "Waiting for a frame…", lambda: zero_search(profile, z_um, ask, self._cancel), search
        )

    def _save(self) -> None:
        if unseen := [x for x in self._steps if x in self._unchecked and self._applies(x)]:
            self.go(unseen[0])
            self.message.say("Check this page, and then save again.")
            return
        try:
            save_profile(profile := self.profile(), self._path)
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


def _warning(text: str) -> QWidget:
    label = plain_label(text, wrap=True)
    tint(label, AMBER)
    label.hide()
    return label
