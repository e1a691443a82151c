"""Saving what is on show, and the progress and cancelling of the worker's jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from unlensed.app.common.result import verdict
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.ui.model.saved import new_result_folder
from unlensed.app.ui.view.focus_bar import FocusBar
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import button, row
from unlensed.app.ui.widgets.file_dialogs import FOLDER, choose
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.client import Ticket, Worker
from unlensed.app.worker.jobs import SaveJob
from unlensed.app.worker.process import Job, Update


class WorkBar(QWidget):
    told = Signal(str)
    paused = Signal()
    """The user has cancelled the reconstruction on show."""

    def __init__(
        self,
        viewer: Viewer,
        focus: FocusBar,
        worker: Worker,
        tasks: Tasks,
        recipe: Callable[[], Recipe | None],
    ) -> None:
        """`recipe` gives what to save with or, once it has said what is wrong, None."""
        super().__init__()
        self._viewer, self._focus, self._recipe = viewer, focus, recipe
        self._worker, self._tasks = worker, tasks
        self._writing: Ticket | None = None
        self.last_parent = ""
        self.usual_parent: Callable[[], Path] = Path
        """The folder of runs, so that a result is listed with its run."""
        self.progress = QProgressBar(maximum=100)
        self.cancel = button("Cancel", "Stop the reconstruction in hand", self._cancel)
        tip = "The whole frame at full resolution, in a new folder (Ctrl+S)"
        self.save = button("Save result…", tip, self._choose_folder)
        row(self.progress, self.cancel, self.save, holder=self)
        for source in (viewer, focus):
            source.worked.connect(self._show_work)
        self._show_work(None)

    def saving(self, folder: Path) -> Callable[[], SaveJob] | None:
        """What is on show, whole. None, with a message, if the settings are wrong."""
        if self._viewer.scene and (recipe := self._recipe()):
            return self._viewer.model.save_job(folder, recipe)
        return None

    def save_into(self, folder: Path) -> None:
        if make_job := self.saving(folder):
            self.write(make_job, f"Saved the result in {folder}")

    def write(self, make_job: Callable[[], Job], news: str) -> None:
        """Save or export, with progress and Cancel."""

        def ended() -> None:
            self.save.setEnabled(True)
            self._show_work(None)

        self.save.setEnabled(False)
        self._writing = self._worker.submit(make_job, self._tasks.posting(self._show_work))
        self._tasks.watch(
            self._writing.future, lambda told: self.told.emit(_news(news, told)), ended
        )

    def _cancel(self) -> None:
        if self._writing and not self._writing.future.done():
            self._writing.cancel()
        else:
            self._focus.cancel()
            self._viewer.cancel(pause=True)
            self.paused.emit()

    def _choose_folder(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self.last_parent = str(paths[0])
            model = self._viewer.model
            origin = model.scene.origin if model.scene else {}
            self.save_into(new_result_folder(paths[0], origin, model.recipe.method))

        start = self.last_parent or str(self.usual_parent())
        choose(self, "Where to make the result's folder", FOLDER, chosen, start)

    def _show_work(self, update: Update | None) -> None:
        self.cancel.setEnabled(bool(update))
        self.progress.setValue(round(100 * update.fraction) if update else 0)
        if update and update.residual is not None:
            self.progress.setFormat(f"%p %, residual {update.residual:.4f}")
        else:
            self.progress.setFormat("%p %" if update else "")


def _news(news: str, told: dict[str, Any] | list[str]) -> str:
    """With what a result's record, or an export's notes, warn of."""
    if isinstance(told, dict):
        told = [] if told["reliable"] else [verdict(False), *told["advice"][:1]]
    return " ".join([f"{news}.", *told]) if told else news
