"""A choice of driver, and that driver's form."""

from contextlib import suppress
from typing import Any, get_args

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from unlensed.app.bench import discovery
from unlensed.app.ui.model.wording import driver_in_words
from unlensed.app.ui.widgets.controls import Choice
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import field_label
from unlensed.app.ui.widgets.layouts import form_layout
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.drivers.registry import Kind, driver_class, driver_names

Drivers = dict[Kind, list[str]]


def load_drivers() -> Drivers:
    """Their names. It imports them too, which is slow, so call it off the event loop."""
    drivers: Drivers = {kind: driver_names(kind) for kind in get_args(Kind)}
    for kind, names in drivers.items():
        for name in names:
            with suppress(Exception):  # it is reported if the user chooses it
                driver_class(kind, name)
    return drivers


class DevicePage(QWidget):
    driver_changed = Signal()

    def __init__(self, kind: Kind, names: list[str], table: dict[str, Any], tasks: Tasks) -> None:
        super().__init__()
        self._kind, self._tasks = kind, tasks
        self._typed = {table.get("driver"): {k: x for k, x in table.items() if k != "driver"}}
        """For each driver, so that looking at another one loses nothing."""
        self._shown: str | None = None
        self.form: Form[Any] | None = None
        self.driver = Choice()
        self.driver.setMaxVisibleItems(20)
        for name in [*([] if kind == "camera" else [None]), *names]:
            self.driver.addItem(driver_in_words(kind, name), name)
        self.choose(table.get("driver"))
        self._layout = form_layout(self, margin=0)
        self._layout.addRow(field_label(kind.capitalize()), self.driver)
        self.driver.currentIndexChanged.connect(self._rebuild)
        self._rebuild()

    @property
    def name(self) -> str | None:
        """The driver's, or None for no device."""
        name: str | None = self.driver.currentData()
        return name

    def choose(self, name: str | None) -> None:
        self.driver.setCurrentIndex(max(self.driver.findData(name), 0))

    def table(self) -> dict[str, Any] | None:
        return {"driver": self.name, **self.form.typed()} if self.form else None

    def _rebuild(self) -> None:
        if self.form:
            self._typed[self._shown] = self.form.typed()
            self._layout.removeRow(self.form)
        self.form, self._shown = None, self.name
        if self.name:
            model = driver_class(self._kind, self.name).Settings
            typed = self._typed.get(self.name)
            self.form = form = Form(model, typed, suggestions={"port": (), "serial_number": ()})
            self._layout.addRow(form)
            if "port" in form.editors:
                ports = discovery.serial_ports
                self._tasks.run(ports, lambda found: form.suggest("port", found), owner=form)
        self.driver_changed.emit()
