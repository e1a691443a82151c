"""The method, its settings, what to show, and saving the result."""

from pathlib import Path
from typing import Any, get_args

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QProgressBar,
    QStackedWidget,
    QWidget,
)

from unlensed.app.fields import user_fields
from unlensed.app.recipe import Extras, Recipe
from unlensed.app.ui.file_dialogs import FOLDER, choose
from unlensed.app.ui.focus_bar import FocusBar
from unlensed.app.ui.form import Form
from unlensed.app.ui.plots import Plots
from unlensed.app.ui.record_panel import unused_folder
from unlensed.app.ui.tasks import Tasks
from unlensed.app.ui.viewer import Viewer
from unlensed.app.ui.widgets import button, form_layout, group, plain_label, row, with_tip
from unlensed.app.worker.client import Ticket, Worker
from unlensed.app.worker.jobs import SaveJob, Shown
from unlensed.app.worker.process import Update
from unlensed.reconstruction.methods import method_named, methods


class ReconstructionPanel(QWidget):
    told = Signal(str)

    def __init__(
        self, viewer: Viewer, focus: FocusBar, plots: Plots, worker: Worker, tasks: Tasks
    ) -> None:
        super().__init__()
        self._viewer, self._focus, self._plots = viewer, focus, plots
        self._worker, self._tasks = worker, tasks
        self._saving: Ticket | None = None
        self._last_parent = ""
        self.method, self.shown, self._pages = QComboBox(), QComboBox(), QStackedWidget()
        self.forms: dict[str, Form[Any]] = {}
        for index, method in enumerate(methods().values()):
            self.method.addItem(method.name)
            self.method.setItemData(index, method.summary, Qt.ItemDataRole.ToolTipRole)
            self.forms[method.name] = Form(method.settings)
            self._pages.addWidget(self.forms[method.name])
        self.shown.addItems(get_args(Shown))
        self.extras = Form(Extras, only={field.key for field in user_fields(Extras)} - {"line"})
        self.profile = with_tip(
            QCheckBox("Line profile"), "Drag the line's ends on the reconstruction"
        )
        self.save = button(
            "Save result…",
            "The whole frame at full resolution, in a new folder",
            self._choose_folder,
        )
        self.cancel = button("Cancel", "Stop the reconstruction in hand", self.cancel_work)
        self.progress, self.notes = QProgressBar(maximum=100), plain_label(wrap=True)
        self.notes.setMinimumWidth(1)
        # A fixed height, as resizing the images would start their reconstruction anew.
        self.notes.setFixedHeight(3 * self.fontMetrics().lineSpacing())
        self.notes.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.notes.hide()
        choices = (
            plain_label("Method"),
            self.method,
            plain_label("Show"),
            self.shown,
            self.profile,
        )
        layout = form_layout(self, margin=0)
        layout.addRow(row(*choices, self.progress, self.cancel, self.save))
        layout.addRow(self.notes)
        self.settings = [
            group("Method", self._pages),
            group("Autofocus", focus.settings),
            group("Also save", self.extras),
        ]
        """For the window to place."""

        self.method.currentIndexChanged.connect(self._pages.setCurrentIndex)
        for signal in (
            self.method.currentIndexChanged,
            self.shown.currentIndexChanged,
            self.extras.changed,
        ):
            signal.connect(self._apply)
        for form in self.forms.values():
            form.changed.connect(self._apply)
        self.profile.toggled.connect(plots.set_profiling)
        viewer.picture_shown.connect(self._show_notes)
        for source in (viewer, focus):
            source.worked.connect(self._show_work)
        viewer.outdated.connect(self.notes.clear)
        self._show_work(None)

    def save_into(self, folder: Path) -> None:
        viewer = self._viewer
        if not (scene := viewer.scene) or not self._apply():
            return
        holograms = viewer.holograms(whole_stack=method_named(viewer.recipe.method).uses_stack)
        recipe, origin = viewer.recipe, scene.origin | {"distance_source": "window"}
        if ends := self._plots.line_ends_um():
            most = (holograms.shape[1] - 1, holograms.shape[0] - 1) * 2
            box = scene.to_px((*ends[0], *ends[1]))
            places = (min(max(at - 0.5, 0), last) for at, last in zip(box, most, strict=True))
            extras = recipe.extras.model_copy(
                update={"line": "{:.2f},{:.2f}:{:.2f},{:.2f}".format(*places)}
            )
            recipe = recipe.model_copy(update={"extras": extras})

        def ended() -> None:
            self.save.setEnabled(True)
            self._show_work(None)

        self.save.setEnabled(False)
        self._saving = self._worker.submit(
            lambda: SaveJob(folder, holograms, recipe, origin),
            lambda update: self._tasks.post(lambda: self._show_work(update)),
        )
        self._tasks.watch(
            self._saving.future, lambda _: self.told.emit(f"Saved the result in {folder}"), ended
        )

    def cancel_work(self) -> None:
        if self._saving and not self._saving.future.done():
            self._saving.cancel()
        else:
            self._focus.cancel()
            self._viewer.cancel(pause=True)
            self.notes.setText("Cancelled. Change any setting, or pan, to go on.")

    def _choose_folder(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self._last_parent = str(paths[0])
            self.save_into(unused_folder(paths[0], self.method.currentText()))

        choose(self, "Where to make the result's folder", FOLDER, chosen, self._last_parent)

    def _apply(self) -> bool:
        name = self.method.currentText()
        try:
            settings = self.forms[name].value().model_dump(exclude_unset=True)
            self._viewer.recipe = Recipe(method=name, settings=settings, extras=self.extras.value())
        except ValueError as error:
            self._tasks.failed.emit(str(error))
            return False
        self._viewer.shown = get_args(Shown)[self.shown.currentIndex()]
        self.notes.setVisible(name != "asm")
        self._viewer.refresh()
        return True

    def _show_notes(self) -> None:
        self.notes.setText(" ".join(self._viewer.picture.notes if self._viewer.picture else []))

    def _show_work(self, update: Update | None) -> None:
        self.cancel.setEnabled(bool(update))
        self.progress.setValue(round(100 * update.fraction) if update else 0)
        residual = (
            f", residual {update.residual:.4f}" if update and update.residual is not None else ""
        )
        self.progress.setFormat(f"%p %{residual}" if update else "")
