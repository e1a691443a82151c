"""The method, its settings, and what to compare it with."""

from enum import Enum
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QGroupBox, QVBoxLayout, QWidget

from unlensed.app.common.fields import to_user
from unlensed.app.common.registry import DEFAULT_MODALITY
from unlensed.app.modalities.display import Comparison
from unlensed.app.modalities.modality import Modality, modality_named
from unlensed.app.ui.model.comparison import read_comparison
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import Choice, button
from unlensed.app.ui.widgets.file_dialogs import FILE, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import caption, field_label, plain_label, sentence
from unlensed.app.ui.widgets.layouts import form_layout
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.reconstruction.methods import method_named, methods

AUTOMATIC = "automatic"


class _Beside(Enum):
    """The choices for the left side, apart from the methods."""

    RAW_FRAME = "the raw frame"
    CHOOSE_FILE = "a file…"
    CHOSEN_FILE = "the file"


class ReconstructionPanel(QWidget):
    def __init__(self, viewer: Viewer, tasks: Tasks) -> None:
        super().__init__()
        self._viewer, self._tasks, self._choices = viewer, tasks, viewer.model.choices
        self._comparison: Comparison | None = None
        self._modality = modality_named(DEFAULT_MODALITY)
        self._state: object = None
        self.method, self.beside, self.device = Choice(), Choice(), Choice()
        self.device.addItem("automatic", "auto")
        self.forms: dict[str, Form[Any]] = {
            name: Form(each.settings) for name, each in methods().items()
        }
        self.about, self.scores = caption(), plain_label(selectable=True)
        tip = "Also returns to the shipped weights"
        self.reset = button("Reset the settings", tip, self._reset, icon_name="restore")
        choice, self._settings = QGroupBox("Method"), QGroupBox()
        self._compare = QGroupBox("Compare")
        layout = form_layout(choice)
        layout.addRow(field_label("Method"), self.method)
        layout.addRow(field_label("Compute on"), self.device)
        layout = form_layout(self._compare)
        layout.addRow(field_label("The left side shows"), self.beside)
        layout.addRow(field_label("Right against left"), self.scores)
        layout = form_layout(self._settings)
        for widget in (self.about, *self.forms.values(), self.reset):
            layout.addRow(widget)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for box in (choice, self._compare, self._settings):
            column.addWidget(box)

        for chooser in (self.method, self.device):
            chooser.currentIndexChanged.connect(self._apply)
        for name, form in self.forms.items():
            form.changed.connect(lambda name=name: self._take_settings(name))
        self.beside.currentIndexChanged.connect(self._choose_beside)
        viewer.modality_changed.connect(self._set_modality)
        viewer.choices_changed.connect(self._show_choices)
        viewer.scene_shown.connect(self._show_state)
        for signal in (viewer.picture_shown, viewer.picture_gone):
            signal.connect(self._show_scores)
        self._set_modality(self._modality)

    def offer_devices(self, names: list[str]) -> None:
        for name in (name for name in names if self.device.findData(name) < 0):
            self.device.addItem(name.upper(), name)

    def check_settings(self) -> None:
        """Raises a `ValueError` if the form on show does not say what is in force."""
        self.forms[self._viewer.model.recipe.method].value()

    def use_weights(self, method: str, weights: Path) -> None:
        self.forms[method].fill("weights", weights)
        self.method.setCurrentText(method)
        self._take_settings(method)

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
        if modality is not self._modality or not self.method.count():
            self._modality, self._comparison = modality, None
            with QSignalBlocker(self.method), QSignalBlocker(self.beside):
                self.method.clear()
                self.method.addItem(AUTOMATIC, None)
                for number, method in enumerate(modality.methods(), 1):
                    self.method.addItem(method.name, method.name)
                    self.method.setItemData(number, method.summary, Qt.ItemDataRole.ToolTipRole)
                self._list_besides()
        self._apply()

    def _list_besides(self) -> None:
        self.beside.clear()
        self.beside.addItem(_Beside.RAW_FRAME.value, _Beside.RAW_FRAME)
        for method in self._modality.methods():
            self.beside.addItem(method.name, method.name)
        self.beside.addItem(_Beside.CHOOSE_FILE.value, _Beside.CHOOSE_FILE)
        if self._comparison:
            self.beside.addItem(self._comparison.name, _Beside.CHOSEN_FILE)

    def _choose_beside(self) -> None:
        if self.beside.currentData() is _Beside.CHOOSE_FILE:
            self.beside.setCurrentIndex(0)
            title = "A saved result's file, or an image"
            choose(self, title, FILE, lambda paths: self.compare_with_file(paths[0]))
        else:
            self._apply()

    def _take_settings(self, name: str) -> None:
        try:
            self._choices.settings[name] = self.forms[name].value().model_dump(exclude_unset=True)
        except ValueError as error:
            self._tasks.failed.emit(str(error))
        else:
            self._apply()

    def _reset(self) -> None:
        self.forms[name := self._viewer.model.recipe.method].fill_all({})
        self._take_settings(name)

    def _apply(self) -> None:
        choices, other = self._choices, self.beside.currentData()
        choices.method, choices.device = self.method.currentData(), self.device.currentData()
        comparison = self._comparison if other is _Beside.CHOSEN_FILE else None
        self._viewer.compare_with(choices.recipe_of(other) if other in self.forms else comparison)
        self._show_state()

    def _show_choices(self) -> None:
        name = self._viewer.model.recipe.method
        settings = method_named(name).settings(**self._choices.settings.get(name, {}))
        self.forms[name].fill_all(to_user(settings))
        with QSignalBlocker(self.method):
            self.method.setCurrentText(self._choices.method or AUTOMATIC)
        self._show_state()

    def _show_state(self) -> None:
        scene, recipe = self._viewer.scene, self._viewer.model.recipe
        is_saved, is_automatic = bool(scene and scene.saved), not self._choices.method
        if (state := (recipe, is_saved, is_automatic)) == self._state:
            return
        self._state = state
        self._settings.setTitle(f"Settings of {recipe.method}")
        why = " Automatic takes the quickest method for live frames, and the best for a stack."
        self.about.setText(sentence(method_named(recipe.method).summary) + why * is_automatic)
        for name, form in self.forms.items():
            form.setVisible(name == recipe.method)
        self.reset.setEnabled(bool(recipe.settings))
        self.setEnabled(not is_saved)  # a saved result is shown as it is
        if is_saved:
            self.beside.setCurrentIndex(0)

    def _show_scores(self) -> None:
        scores = self._viewer.picture and self._viewer.picture.scores
        self.scores.setText("PSNR {:.2f} dB, SSIM {:.3f}".format(*scores) if scores else "–")
