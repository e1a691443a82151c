"""Saving the result that is on show, and what else goes into it."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QGroupBox

from unlensed.app.common.fields import user_fields
from unlensed.app.modalities.recipe import Extras
from unlensed.app.ui.model import jobs
from unlensed.app.ui.model.saved import new_result_folder
from unlensed.app.ui.view.reconstruction_panel import ReconstructionPanel
from unlensed.app.ui.view.ruler_panel import RulerPanel
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.view.work_bar import WorkBar
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.file_dialogs import FOLDER, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import caption
from unlensed.app.ui.widgets.layouts import form_layout
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.jobs import SaveJob


class SavingPanel(QGroupBox):
    def __init__(
        self,
        viewer: Viewer,
        methods: ReconstructionPanel,
        ruler: RulerPanel,
        work: WorkBar,
        tasks: Tasks,
        runs_folder: Callable[[], Path],
    ) -> None:
        super().__init__("Result")
        self._viewer, self._methods, self._ruler = viewer, methods, ruler
        self._work, self._tasks, self._runs_folder = work, tasks, runs_folder
        self._last_parent = ""
        self.extras = Form(Extras, only={field.key for field in user_fields(Extras)} - {"line"})
        self.save = button(
            "Save result…", "Ctrl+S", self._choose_folder, icon_name="content-save-outline"
        )
        about = "The whole frame at full resolution, in a new folder, with how it was made."
        self._layout = layout = form_layout(self)
        for widget in (self.save, caption(about), self.extras):
            layout.addRow(widget)
        self.extras.changed.connect(self._take_extras)
        viewer.modality_changed.connect(self._take_extras)
        for signal in (viewer.scene_shown, work.writing_changed):
            signal.connect(self._show_state)
        self._show_state()

    def saving(self, folder: Path, **extras: object) -> Callable[[], SaveJob]:
        """What is on show, whole, with a profile along the ruler if that is on show too.

        Raises a `ValueError` if a setting is wrong.
        """
        if not self._viewer.scene:
            raise ValueError("there is nothing on show")
        self._methods.check_settings()
        recipe = self._viewer.model.recipe
        if self._takes_extras:
            chosen = self.extras.value().model_copy(update={"line": self._ruler.line_px()} | extras)
            recipe = recipe.model_copy(update={"extras": chosen})
        return jobs.save_job(self._viewer.model, folder, recipe)

    def save_into(self, folder: Path) -> None:
        try:
            self._work.write(self.saving(folder), f"Saved the result in {folder}")
        except ValueError as error:
            self._tasks.failed.emit(str(error))

    @property
    def _takes_extras(self) -> bool:
        return bool(self._viewer.scene and self._viewer.scene.modality.check_extras)

    def _take_extras(self) -> None:
        """The picture that is all in focus follows them too."""
        self._layout.setRowVisible(self.extras, self._takes_extras)
        try:
            extras = self.extras.value() if self._takes_extras else Extras()
        except ValueError as error:
            self._tasks.failed.emit(str(error))
        else:
            self._viewer.model.choices.extras = extras
            self._viewer.refresh()

    def _show_state(self) -> None:
        scene = self._viewer.scene
        self.save.setEnabled(bool(scene and not scene.saved) and not self._work.is_writing)

    def _choose_folder(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self._last_parent = str(paths[0])
            model = self._viewer.model
            origin = model.scene.origin if model.scene else {}
            self.save_into(new_result_folder(paths[0], origin, model.recipe.method))

        start = self._last_parent or str(self._runs_folder())
        choose(self, "Where to make the result's folder", FOLDER, chosen, start)
