"""The method, its settings, and what to show beside it."""

import html
from enum import Enum
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox, QWidget

from unlensed.app.common.fields import user_fields
from unlensed.app.common.registry import DEFAULT_MODALITY
from unlensed.app.common.result import verdict
from unlensed.app.modalities.display import Comparison
from unlensed.app.modalities.modality import Modality, modality_named
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.app.ui.model.comparison import read_comparison
from unlensed.app.ui.view.focus_bar import FocusBar
from unlensed.app.ui.view.measure_bar import MeasureBar
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.view.work_bar import WorkBar
from unlensed.app.ui.widgets.controls import form_layout, group, plain_label, row, with_tip
from unlensed.app.ui.widgets.file_dialogs import FILE, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.client import Worker
from unlensed.app.worker.preview import Picture
from unlensed.reconstruction.methods import method_named, methods


class _Beside(Enum):
    """The choices for the left side, apart from the methods."""

    RAW_FRAME = "raw frame"
    CHOOSE_FILE = "a file…"
    CHOSEN_FILE = "the file"


class ReconstructionPanel(QWidget):
    def __init__(
        self, viewer: Viewer, focus: FocusBar, measure: MeasureBar, worker: Worker, tasks: Tasks
    ) -> None:
        super().__init__()
        self._viewer, self._focus, self._measure = viewer, focus, measure
        self._tasks, self._shows_saved = tasks, False
        self._comparison: Comparison | None = None
        self._modality = modality_named(DEFAULT_MODALITY)
        self.method, self.shown = QComboBox(), QComboBox()
        self.beside = with_tip(
            QComboBox(), "What the left side shows. The right is scored against it"
        )
        self.device = with_tip(QComboBox(), "Where to compute")
        self.device.addItem("auto")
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
        self.beside.currentIndexChanged.connect(self._choose_beside)
        self.work.paused.connect(lambda: self._note("Cancelled. Change any setting to go on."))
        viewer.modality_changed.connect(self._set_modality)
        viewer.picture_shown.connect(lambda: self._note_picture(viewer.picture))
        viewer.scene_shown.connect(self._follow_scene)
        viewer.outdated.connect(self.notes.clear)
        viewer.refused.connect(lambda why: self._note(f"No reconstruction: {why}.", "#ff8a80"))
        self._set_modality(self._modality)

    def offer_devices(self, names: list[str]) -> None:
        self.device.addItems([name for name in names if self.device.findText(name) < 0])

    def use_weights(self, method: str, weights: Path) -> None:
        self.forms[method].fill("weights", weights)
        self.method.setCurrentText(method)
        self._apply()

    def use_dropped_weights(self, weights: Path) -> None:
        if method := self._modality.display.weights_method:
            self.use_weights(method, weights)
        else:
            self._tasks.failed.emit(f"no method for {self._modality.data.noun} takes weights")

    def compare_with_file(self, path: Path) -> None:
        def adopt(comparison: Comparison) -> None:
            self._comparison = comparison
            with QSignalBlocker(self.beside):
                self._list_besides()
                self.beside.setCurrentIndex(self.beside.count() - 1)
            self._apply()

        self._tasks.run(lambda: read_comparison(path), adopt)

    def _set_modality(self, modality: Modality[Any]) -> None:
        views = modality.display.views
        if modality is not self._modality or not self.method.count():
            self._modality, self._comparison = modality, None
            with (
                QSignalBlocker(self.method),
                QSignalBlocker(self.beside),
                QSignalBlocker(self.shown),
            ):
                self.method.clear()
                for number, method in enumerate(modality.methods()):
                    self.method.addItem(method.name)
                    self.method.setItemData(number, method.summary, Qt.ItemDataRole.ToolTipRole)
                self._list_besides()
                if views and views != tuple(map(self.shown.itemText, range(self.shown.count()))):
                    self.shown.clear()
                    self.shown.addItems(views)
        self._shown_row.setHidden(not views)
        self._extras_box.setHidden(not modality.check_extras)
        self._focus.settings.show_only_if(modality.display.has_metrics, "metric")
        self._apply()

    def _follow_scene(self) -> None:
        """A saved result is shown as it is, so nothing that would compute it anew applies."""
        if not (scene := self._viewer.scene):
            self._note("")
        elif bool(scene.saved) != self._shows_saved:
            self._shows_saved = bool(scene.saved)
            for widget in (self.method, self.beside, self.work.save, self._focus):
                widget.setEnabled(not scene.saved)
            self.beside.setCurrentIndex(0)

    def _list_besides(self) -> None:
        self.beside.clear()
        self.beside.addItem(_Beside.RAW_FRAME.value, _Beside.RAW_FRAME)
        for method in self._modality.methods():
            self.beside.addItem(method.name, method.name)
        for choice in (_Beside.CHOOSE_FILE, _Beside.CHOSEN_FILE)[: 2 if self._comparison else 1]:
            self.beside.addItem(choice.value, choice)

    def _choose_beside(self) -> None:
        if self.beside.currentData() is _Beside.CHOOSE_FILE:
            self.beside.setCurrentIndex(0)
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
            extras=self.extras.value() if self._modality.check_extras else Extras(),
        )

    def _recipe_to_save(self) -> Recipe | None:
        """With a profile along the ruler, if that is on show."""
        if not self._apply(refresh=False):
            return None
        recipe = self._viewer.model.recipe
        line = self._measure.line_px() if self._modality.check_extras else None
        return recipe.model_copy(update={"extras": recipe.extras.model_copy(update={"line": line})})

    def _apply(self, *_: object, refresh: bool = True) -> bool:
        name = self.method.currentText()
        other = self.beside.currentData()
        viewer = self._viewer
        self._method_box.setTitle(f"Method: {name}")
        self._about.setText(f"{method_named(name).summary}.")
        for each, form in self.forms.items():
            form.setVisible(each == name)
        try:
            recipe = self._recipe(name)
            comparison = self._comparison if other is _Beside.CHOSEN_FILE else None
            beside = self._recipe(other) if other in self.forms else comparison
        except ValueError as error:
            self._tasks.failed.emit(str(error))
            return False
        viewer.model.recipe, viewer.model.shown = recipe, self.shown.currentText()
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
