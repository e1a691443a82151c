"""The method, its settings, what to show beside it, and saving the result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QProgressBar, QWidget

from unlensed.app.fields import user_fields
from unlensed.app.recipe import Extras, Recipe
from unlensed.app.ui.file_dialogs import FILE, FOLDER, choose
from unlensed.app.ui.focus_bar import FocusBar
from unlensed.app.ui.form import Form
from unlensed.app.ui.measure_bar import MeasureBar
from unlensed.app.ui.record_panel import unused_folder
from unlensed.app.ui.reference import Reference
from unlensed.app.ui.scene import HologramScene
from unlensed.app.ui.tasks import Tasks
from unlensed.app.ui.viewer import Viewer
from unlensed.app.ui.widgets import button, form_layout, group, plain_label, row, with_tip
from unlensed.app.worker.client import Ticket, Worker
from unlensed.app.worker.jobs import SaveJob
from unlensed.app.worker.preview import Shown
from unlensed.app.worker.process import Job, Update
from unlensed.reconstruction.methods import Mode, method_named, methods

_FRAME, _FILE = "raw frame", "a file…"


class ReconstructionPanel(QWidget):
    told = Signal(str)

    def __init__(
        self, viewer: Viewer, focus: FocusBar, measure: MeasureBar, worker: Worker, tasks: Tasks
    ) -> None:
        super().__init__()
        self._viewer, self._focus, self._measure = viewer, focus, measure
        self._worker, self._tasks = worker, tasks
        self._writing: Ticket | None = None
        self._reference: Reference | None = None
        self._mode: Mode = "holography"
        self._last_parent = ""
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
        self.save = button(
            "Save result…",
            "The whole frame at full resolution, in a new folder (Ctrl+S)",
            self._choose_folder,
        )
        self.cancel = button("Cancel", "Stop the reconstruction in hand", self.cancel_work)
        self.progress, self.notes = QProgressBar(maximum=100), plain_label(wrap=True)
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
        layout.addRow(row(*choices, self.progress, self.cancel, self.save))
        layout.addRow(measure)
        layout.addRow(self.notes)
        self._about = plain_label(wrap=True)
        self._method_box, self._extras_box = (
            group("", self._about, *self.forms.values()),
            group("Also save", self.extras),
        )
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
        for source in (viewer, focus):
            source.worked.connect(self._show_work)
        viewer.mode_changed.connect(self._set_mode)
        viewer.picture_shown.connect(
            lambda: self._note(" ".join(viewer.picture.notes if viewer.picture else []))
        )
        viewer.outdated.connect(self.notes.clear)
        viewer.refused.connect(lambda why: self._note(f"No reconstruction: {why}.", "#ff8a80"))
        self._set_mode(self._mode)
        self._show_work(None)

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

    def saving(self, folder: Path) -> Callable[[], SaveJob] | None:
        """What is on show, whole. None, with a message, if the settings are wrong."""
        viewer = self._viewer
        if not (scene := viewer.scene) or not self._apply(refresh=False):
            return None
        recipe, origin = viewer.recipe, scene.origin | {"distance_source": "window"}
        distance_um, whole_stack = (
            scene.distance_um + viewer.offset_um,
            method_named(recipe.method).uses_stack,
        )
        if isinstance(scene, HologramScene):
            recipe = recipe.model_copy(
                update={
                    "extras": recipe.extras.model_copy(update={"line": self._measure.line_px()})
                }
            )
            if scene.stacked and not whole_stack:
                origin["first_frame"] = scene.index + 1
        return lambda: SaveJob(
            folder, scene.frames(distance_um, whole_stack=whole_stack), recipe, origin
        )

    def save_into(self, folder: Path) -> None:
        if make_job := self.saving(folder):
            self.write(make_job, f"Saved the result in {folder}")

    def write(self, make_job: Callable[[], Job], news: str) -> None:
        """Save or export, with progress and Cancel."""

        def ended() -> None:
            self.save.setEnabled(True)
            self._show_work(None)

        self.save.setEnabled(False)
        self._writing = self._worker.submit(
            make_job, lambda update: self._tasks.post(lambda: self._show_work(update))
        )
        self._tasks.watch(self._writing.future, lambda _: self.told.emit(news), ended)

    def cancel_work(self) -> None:
        if self._writing and not self._writing.future.done():
            self._writing.cancel()
        else:
            self._focus.cancel()
            self._viewer.cancel(pause=True)
            self._note("Cancelled. Change any setting to go on.")

    def _choose_folder(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self._last_parent = str(paths[0])
            self.save_into(unused_folder(paths[0], self.method.currentText()))

        choose(self, "Where to make the result's folder", FOLDER, chosen, self._last_parent)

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
                self._last_parent,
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

    def _apply(self, *_: object, refresh: bool = True) -> bool:
        name, other, viewer = self.method.currentText(), self.beside.currentText(), self._viewer
        self._method_box.setTitle(f"Method: {name}")
        self._about.setText(f"{method_named(name).summary}.")
        for each, form in self.forms.items():
            form.setVisible(each == name)
        try:
            recipe = self._recipe(name)
            beside = (
                self._recipe(other)
                if other in self.forms
                else None
                if other == _FRAME
                else self._reference
            )
        except ValueError as error:
            self._tasks.failed.emit(str(error))
            return False
        viewer.recipe, viewer.shown = recipe, get_args(Shown)[self.shown.currentIndex()]
        if refresh:
            viewer.compare_with(beside)
        return True

    def _note(self, text: str, colour: str = "") -> None:
        if text != self.notes.text():
            self.notes.setText(text)
            self.notes.setStyleSheet(colour and f"color: {colour}")

    def _show_work(self, update: Update | None) -> None:
        self.cancel.setEnabled(bool(update))
        self.progress.setValue(round(100 * update.fraction) if update else 0)
        residual = (
            f", residual {update.residual:.4f}" if update and update.residual is not None else ""
        )
        self.progress.setFormat(f"%p %{residual}" if update else "")
