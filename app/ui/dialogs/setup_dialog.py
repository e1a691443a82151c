"""Finds, tests and saves a bench's devices."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QLineEdit,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from unlensed.app.bench import discovery
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile import Profile
from unlensed.app.bench.profile_files import profile_path, save_profile
from unlensed.app.bench.profile_tables import TABLES, profile_from_tables, profile_to_tables
from unlensed.app.bench.setup import setup_models
from unlensed.app.common.errors import explain
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.widgets.controls import button, form_layout, plain_label, row, scrolling
from unlensed.app.ui.widgets.form import Form
from unlensed.drivers.camera.gentl import find_cameras
from unlensed.drivers.registry import Kind, driver_class, driver_names

_NONE = "none"


class DevicePage(QWidget):
    """A choice of driver, and that driver's form."""

    driver_changed = Signal()

    def __init__(self, kind: Kind, table: dict[str, Any]) -> None:
        super().__init__()
        self._kind, self._first = kind, table
        self.form: Form[Any] | None = None
        self.driver = QComboBox()
        self.driver.addItems([*([] if kind == "camera" else [_NONE]), *driver_names(kind)])
        self.driver.setCurrentText(table.get("driver", _NONE))
        self._layout = form_layout(self, margin=0)
        self._layout.addRow("Driver", self.driver)
        self.driver.currentTextChanged.connect(self._rebuild)
        self._rebuild()

    def table(self) -> dict[str, Any] | None:
        return {"driver": self.driver.currentText(), **self.form.typed()} if self.form else None

    def _rebuild(self) -> None:
        if self.form:
            self._layout.removeRow(self.form)
        self.form, name = None, self.driver.currentText()
        if name != _NONE:
            typed = {
                key: value
                for key, value in self._first.items()
                if key != "driver" and self._first["driver"] == name
            }
            model = driver_class(self._kind, name).Settings
            ports = discovery.serial_ports() if "port" in model.model_fields else {}
            self.form = Form(model, typed, suggestions={"port": ports, "serial_number": ()})
            self._layout.addRow(self.form)
        self.driver_changed.emit()


class SetupDialog(QDialog):
    """Open it with the bench disconnected: a device can be opened only once."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self._path = path = profile_path(session.bench_name)
        self.setWindowTitle("Set up the bench")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(520, 560)
        tables = profile_to_tables(session.profile) if session.profile else {}
        self.name = QLineEdit(tables["name"] if path.exists() and tables else "My bench")
        self._setups = setup_models()
        models = TABLES | self._setups
        self.forms = {key: Form(model, tables.get(key)) for key, model in models.items()}
        kinds: tuple[Kind, ...] = ("camera", "stage", "light")
        self.pages = {kind: DevicePage(kind, tables.get(kind, {})) for kind in kinds}
        self._from_simulated = self.pages["camera"].driver.currentText().startswith("simulated")
        self.is_of = {name: QCheckBox(setup.offer) for name, setup in self._setups.items()}
        """For each modality with a table, whether this is a bench of it."""
        for name, box in self.is_of.items():
            box.setChecked(name in tables)
            box.toggled.connect(self._show_setup)
        self._show_setup()
        self.message = plain_label(wrap=True)
        self.search = button("Find cameras", "List the GenICam cameras", self._find)
        self.test = button(
            "Test", "Connect, take a frame and read the position; nothing moves", self._test
        )
        self.save = button("Save and connect", f"Save to {path}", self._save)

        tabs = QTabWidget()
        pages: dict[str, list[QWidget]] = {
            "Optics": [row(plain_label("Name"), self.name), self.forms["optics"]],
            "Camera": [self.pages["camera"], self.search, self.forms["capture"]],
            "Stage": [self.pages["stage"]],
            "Limits": [
                plain_label("The stage makes no move until min and max are set.", wrap=True),
                self.forms["limits"],
            ],
            "Light": [self.pages["light"]],
        }
        for name, setup in self._setups.items():
            pages[setup.title or name] = [self.is_of[name], self.forms[name]]
        for title, parts in pages.items():
            tabs.addTab(scrolling(*parts), title)
        layout = QVBoxLayout(self)
        for widget in (
            tabs,
            self.message,
            row(self.test, self.save, button("Close", "", self.reject)),
        ):
            layout.addWidget(widget)
        # What was right for one device is not for another, and a wrong limit is dangerous.
        self.pages["stage"].driver_changed.connect(
            lambda: self._clear("limits", "away", "min", "max")
        )
        self.pages["camera"].driver_changed.connect(self._camera_changed)

    def profile(self) -> Profile:
        tables = {
            "name": self.name.text(),
            **{key: form.typed() for key, form in self.forms.items()},
        }
        tables |= {kind: table for kind, page in self.pages.items() if (table := page.table())}
        if "stage" not in tables:
            del tables["limits"]
        for name, box in self.is_of.items():
            if not box.isChecked():
                del tables[name]
        return profile_from_tables(tables, self._path.parent)

    def _show_setup(self) -> None:
        optics = self.forms["optics"]
        optics.show_only_if(True, *optics.editors)
        for name, box in self.is_of.items():
            self.forms[name].setEnabled(box.isChecked())
            if box.isChecked():
                optics.show_only_if(False, *self._setups[name].unused_optics)

    def _camera_changed(self) -> None:
        self._clear("capture", *self.forms["capture"].editors)
        if self._from_simulated:  # none of the made-up bench may pass for part of a real one
            self._from_simulated = False
            for table in ("optics", *self._setups):
                self.forms[table].fill_all({})
            for page in (self.pages["stage"], self.pages["light"]):
                if page.driver.currentText() == "simulated":
                    page.driver.setCurrentText(_NONE)

    def _clear(self, form: str, *keys: str) -> None:
        for key in keys:
            self.forms[form].fill(key, "")

    def _find(self) -> None:
        page = self.pages["camera"]
        producer = (page.table() or {}).get("producer")

        def search() -> discovery.Cameras:
            return (
                discovery.Cameras(find_cameras([Path(producer)]), [])
                if producer
                else discovery.genicam_cameras()
            )

        def show(cameras: discovery.Cameras) -> None:
            names = [f"{each.name}, serial number {each.serial_number}" for each in cameras.found]
            self.message.setText("\n".join(names + cameras.problems) or "No camera was found.")
            if cameras.found:
                page.driver.setCurrentText("genicam")
                serial = page.form and page.form.editors["serial_number"]
                assert isinstance(serial, QComboBox)
                serial.clear()
                serial.addItems([each.serial_number for each in cameras.found])

        self._attempt("Looking for cameras…", search, show)

    def _test(self) -> None:
        try:
            profile = self.profile()
        except ValueError as error:
            self.message.setText(explain(error))
        else:
            self._attempt(
                "Testing…", lambda: _try_out(profile, self._session), self.message.setText
            )

    def _save(self) -> None:
        try:
            save_profile(profile := self.profile(), self._path)
        except (ValueError, OSError) as error:
            self.message.setText(explain(error))
            return
        self._session.profile, self._session.bench_name = profile, self._path
        self.accept()

    def _attempt(self, text: str, work: Any, done: Any) -> None:
        def enable(enabled: bool) -> None:
            for control in (self.search, self.test, self.save):
                control.setEnabled(enabled)

        enable(False)
        self.message.setText(text)
        self._session.tasks.run(work, done, lambda: enable(True), self.message.setText, owner=self)


def _try_out(profile: Profile, session: Session) -> str:
    with Bench(profile, session.ask) as bench:
        info, lines = bench.camera.info, []
        if info.patience_s < 60:
            pixels = bench.camera.snap().pixels
            lines.append(
                f"{info.name} sent a frame of {pixels.shape[1]} × {pixels.shape[0]}, "
                f"with a mean of {pixels.mean():.0f}."
            )
        else:
            lines.append(f"{info.name} is ready for frames.")
        if bench.stage:
            lines.append(f"{bench.stage.info.name} reads z = {bench.stage.refresh().z_um:g} µm.")
        if bench.light:
            lines.append(
                f"The light is {'on' if bench.light.call(lambda light: light.is_on()) else 'off'}."
            )
    return "\n".join(lines)
