"""Exporting the six FZA methods side by side."""

from pathlib import Path

from pydantic import Field
from PySide6.QtWidgets import QGroupBox

from unlensed.app.experiment.comparison import CompareJob, Score, summary
from unlensed.app.modalities.fza.modality import FZA
from unlensed.app.processing.request import Request
from unlensed.app.storage.files import unused_folder
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.file_dialogs import FOLDER, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import plain_label
from unlensed.app.ui.widgets.layouts import form_layout
from unlensed.app.ui.workspace import Workspace
from unlensed.resources.settings import Settings


class _Compared(Settings):
    folder: Path | None = Field(
        None, title="Runs", description="A run, or a folder of them; by default what is on show"
    )
    reference: Path | None = Field(
        None, title="Reference", description="What the object showed; a target's run has its own"
    )


class MethodsPanel(QGroupBox):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("The six methods, side by side")
        self._workspace = workspace
        self.form, self.scores = Form(_Compared), plain_label(wrap=True, selectable=True)
        self.export = button(
            "Export…", "A figure, each picture, and their PSNR and SSIM", self._choose
        )
        layout = form_layout(self)
        for widget in (self.form, self.export, self.scores):
            layout.addRow(widget)
        self.scores.hide()
        self.hide()
        workspace.viewer.modality_changed.connect(
            lambda modality: self.setHidden(modality is not FZA)
        )

    def take_runs(self, folder: Path) -> None:
        self.form.fill_all({"folder": str(folder)})

    def _choose(self) -> None:
        workspace = self._workspace
        try:
            chosen = self.form.value()
            device = workspace.viewer.model.recipe.device
            source = (
                ((chosen.folder,), Request(device=device)) if chosen.folder else workspace.source()
            )
            if not source:
                raise ValueError("record or open a run first, or name one under Runs")
        except ValueError as error:
            workspace.tasks.failed.emit(str(error))
            return

        def export(paths: list[Path]) -> None:
            job = CompareJob(*source, chosen.reference, unused_folder(paths[0], "methods"))
            workspace.work.write(lambda: job, f"Compared the methods in {job.folder}", self._show)

        choose(self, "Where to put the comparison", FOLDER, export)

    def _show(self, scores: list[Score]) -> None:
        self.scores.setText("\n".join(summary(scores)))
        self.scores.show()
