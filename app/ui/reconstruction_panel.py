"""The method, its settings, and what to show beside it."""

import html
from pathlib import Path
from typing import Any, get_args

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox, QWidget

from unlensed.app.fields import user_fields
from unlensed.app.recipe import Extras, Recipe
from unlensed.app.storage.results import verdict
from unlensed.app.ui.file_dialogs import FILE, choose
from unlensed.app.ui.focus_bar import FocusBar
from unlensed.app.ui.form import Form
from unlensed.app.ui.measure_bar import MeasureBar
from unlensed.app.ui.reference import Reference
from unlensed.app.ui.tasks import Tasks
from unlensed.app.ui.viewer import Viewer
from unlensed.app.ui.widgets import form_layout, group, plain_label, row, with_tip
from unlensed.app.ui.work_bar import WorkBar
from unlensed.app.worker.client import Worker
from unlensed.app.worker.preview import Picture, Shown
from unlensed.reconstruction.methods import Mode, method_named, methods

_FRAME, _FILE = "raw frame", "a file…"


class ReconstructionPanel(QWidget):
    def __init__(
        self, viewer: Viewer, focus: FocusBar, measure: MeasureBar, worker: Worker, tasks: Tasks
    ) -> None:
        super().__init__()
        self._viewer, self._focus, self._measure = viewer, focus, measure
        self._tasks = tasks
        self._reference: Reference | None = None
        self._mode: Mode = "holography"
        self.method, self.shown = QComboBox(), QComboBox()
        self.beside = with_tip(
            QComboBox(), "What the left side shows. The right is scored against it"
        )
        self.device = with_tip(QComboBox(), "Where to compute")
        self.device.addItem("auto")
        self.shown.addItems(get_args(Shown))
        self.forms: dict[str, Form[Any]] = {
            name: Form(each.settings) for name, each in methods().items()
        }
        self.extras = Form(Extras, only={field.key for field in user_fields(Extras)} - {"line"})
        self.work = WorkBar(viewer, focus, worker, tasks, self._recipe_to_save)
        self.notes = plain_label(wrap=True)
        self.notes.setMinimumWidth(1)
        # A fixed height, as resizing the images would start their reconstruction anew.
        self.notes.setFixedHeight(3 * self.fontMetrics().lineSpacing())
        self.notes.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._shown_row = row(plain_label("Show"), self.shown)
        choices = (
            plain_label("Method"),
            self.method,
            self._shown_row,
            plain_label("Beside it"),
            self.beside,
        )
        layout = form_layout(self, margin=0)
        layout.addRow(row(*choices, self.work))
        layout.addRow(measure)
        layout.addRow(self.notes)
        self._about = plain_label(wrap=True)
        self._method_box = group("", self._about, *self.forms.values())
        self._extras_box = group("Also save", self.extras)
        self.settings = [
            self._method_box,
            group("Autofocus", focus.settings),
            self._extras_box,
            group("Compute on", self.device),
        ]
        """For the window to place."""

        for box in (self.method, self.shown, self.device):
            box.currentIndexChanged.connect(self._apply)
        for form in (*self.forms.values(), self.extras):
            form.changed.connect(self._apply)
        self.beside.currentTextChanged.connect(self._choose_beside)
        self.work.paused.connect(lambda: self._note("Cancelled. Change any setting to go on."))
        viewer.mode_changed.connect(self._set_mode)
        viewer.picture_shown.connect(lambda: self._note_picture(viewer.picture))
        viewer.outdated.connect(self.notes.clear)
        viewer.refused.connect(lambda why: self._note(f"No reconstruction: {why}.", "#ff8a80"))
        self._set_mode(self._mode)

    def offer_devices(self, names: list[str]) -> None:
        self.device.addItems([name for name in names if self.device.findText(name) < 0])

    def use_weights(self, method: str, weights: Path) -> None:
        self.forms[method].fill("weights", weights)
        self.method.setCurrentText(method)
        self._apply()

    def compare_with_file(self, path: Path) -> None:
        def adopt(reference: Reference) -> None:
            self._reference = reference
            with QSignalBlocker(self.beside):
                self._list_besides()
                self.beside.setCurrentIndex(self.beside.count() - 1)
            self._apply()

        self._tasks.run(lambda: Reference.read(path), adopt)

    def _set_mode(self, mode: Mode) -> None:
        if mode != self._mode or not self.method.count():
            self._mode, self._reference = mode, None
            with QSignalBlocker(self.method), QSignalBlocker(self.beside):
                self.method.clear()
                for method in (each for each in methods().values() if each.mode == mode):
                    self.method.addItem(method.name)
                    self.method.setItemData(
                        self.method.count() - 1, method.summary, Qt.ItemDataRole.ToolTipRole
                    )
                self._list_besides()
        for widget in (self._shown_row, self._extras_box):
            widget.setHidden(mode == "fza")
        self._focus.settings.show_only_if(mode != "fza", "metric")
        self._apply()

    def _list_besides(self) -> None:
        self.beside.clear()
        self.beside.addItems(
            [_FRAME, *map(self.method.itemText, range(self.method.count())), _FILE]
        )
        if self._reference:
            self.beside.addItem("the file")

    def _choose_beside(self, text: str) -> None:
        if text == _FILE:
            self.beside.setCurrentText(_FRAME)
            choose(
                self,
                "A saved result's file, or an image",
                FILE,
                lambda paths: self.compare_with_file(paths[0]),
                self.work.last_parent,
            )
        else:
            self._apply()

    def _recipe(self, name: str) -> Recipe:
        return Recipe(
            method=name,
            settings=self.forms[name].value().model_dump(exclude_unset=True),
            device=self.device.currentText(),
            extras=Extras() if self._mode == "fza" else self.extras.value(),
        )

    def _recipe_to_save(self) -> Recipe | None:
        """With a profile along the ruler, if that is on show."""
        if not self._apply(refresh=False):
            return None
        recipe = self._viewer.recipe
        line = self._measure.line_px() if self._mode == "holography" else None
        return recipe.model_copy(update={"extras": recipe.extras.model_copy(update={"line": line})})

    def _apply(self, *_: object, refresh: bool = True) -> bool:
        name = self.method.currentText()
        other = self.beside.currentText()
        viewer = self._viewer
        self._method_box.setTitle(f"Method: {name}")
        self._about.setText(f"{method_named(name).summary}.")
        for each, form in self.forms.items():
            form.setVisible(each == name)
        try:
            recipe = self._recipe(name)
            reference = None if other == _FRAME else self._reference
            beside = self._recipe(other) if other in self.forms else reference
        except ValueError as error:
            self._tasks.failed.emit(str(error))
            return False
        viewer.recipe, viewer.shown = recipe, get_args(Shown)[self.shown.currentIndex()]
        if refresh:
            viewer.compare_with(beside)
        return True

    def _note_picture(self, picture: Picture | None) -> None:
        if not picture or picture.reliable is None:
            self._note("")
        else:
            text = " ".join([verdict(picture.reliable), *picture.notes])
            self._note(text, "" if picture.reliable else "#ffcc80")

    def _note(self, text: str, colour: str = "") -> None:
        if text != self.notes.text():
            self.notes.setText(text)
            self.notes.setToolTip(text and f"<p>{html.escape(text)}</p>")  # it may be cut short
            self.notes.setStyleSheet(colour and f"color: {colour}")
