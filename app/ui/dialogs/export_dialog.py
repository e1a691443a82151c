"""Exports what is on show, or the opened run."""

from enum import Enum
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QWidget

from unlensed.app.common.fields import from_user
from unlensed.app.common.line import Line
from unlensed.app.export.formats import applies, format_of
from unlensed.app.export.settings import FORMATS, ExportSettings
from unlensed.app.processing.request import Request
from unlensed.app.storage.files import unused
from unlensed.app.ui.runs.opened_panel import OpenedPanel
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.view.work_bar import WorkBar
from unlensed.app.ui.widgets.controls import button, form_layout, plain_label, row
from unlensed.app.ui.widgets.file_dialogs import NEW_FILE, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.worker.jobs import ExportJob


class _What(Enum):
    PICTURE = "this reconstruction, whole"
    TIME_LAPSE = "every time point, reconstructed"
    RAW = "the run's raw frames"


class ExportDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        viewer: Viewer,
        work: WorkBar,
        opened: OpenedPanel,
        line: Line | None,
        folder: Path,
    ) -> None:
        super().__init__(parent)
        self._viewer, self._work, self._opened, self._folder = viewer, work, opened, folder
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(60 * self.fontMetrics().horizontalAdvance("0"))
        frames = None if viewer.model.shows_bench else opened.frames
        self._run = frames if frames and frames.profile else None
        self.what = QComboBox()
        self.format = QComboBox()
        self.form = Form(ExportSettings)
        offered = [_What.PICTURE]
        if self._run:
            offered += [_What.TIME_LAPSE, _What.RAW] if self._run.time_points > 1 else [_What.RAW]
        for what in offered:
            self.what.addItem(what.value, what)
        for suffix, name in FORMATS.items():
            self.format.addItem(f"{name} ({suffix})", suffix)
        self.form.fill("line", line or "")
        self.form.fill("colours", viewer.model.colours or "")
        self.message = plain_label(wrap=True)
        layout = form_layout(self, margin=10)
        layout.addRow("What", self.what)
        layout.addRow("Format", self.format)
        layout.addRow(self.form)
        layout.addRow(self.message)
        layout.addRow(
            row(
                button("Export…", "Choose a new file's name", self._choose),
                button("Close", "", self.reject),
            )
        )
        for box in (self.what, self.format):
            box.currentIndexChanged.connect(self._show_fields)
        self._show_fields()

    def export_to(self, path: Path) -> None:
        suffix = self.format.currentData()
        what = self.what.currentData()
        path = path if path.name.lower().endswith(suffix) else path.with_name(path.name + suffix)
        try:
            format_of(path)
            settings = from_user(ExportSettings, self.form.typed())
            source = self._run and (
                self._run.paths[0] if what is _What.RAW else (self._run.paths[0], self._request())
            )
        except (ValueError, OSError) as error:
            self.message.setText(str(error))
            return
        if source and what is not _What.PICTURE:
            self._work.write(lambda: ExportJob(source, path, settings), f"Exported {path}")
        elif save := self._work.saving(path):
            self._work.write(lambda: ExportJob(save(), path, settings), f"Exported {path}")
        self.accept()

    def _request(self) -> Request:
        """The window's focus and method, for every time point."""
        request, model = self._opened.request(), self._viewer.model
        assert model.scene
        distances_um = (model.scene.first_um + model.offset_um,)
        geometry = request.geometry.model_copy(update={"distance_um": distances_um})
        return request.model_copy(update=dict(model.recipe) | {"geometry": geometry})

    def _show_fields(self) -> None:
        scene = self._viewer.scene
        sweepable = self.what.currentData() is _What.PICTURE and bool(
            scene and scene.modality.sweep
        )
        for key in self.form.editors:
            self.form.show_only_if(
                applies(key, self.format.currentData())
                and (sweepable or key not in ("sweep", "planes")),
                key,
            )

    def _choose(self) -> None:
        name = unused(
            self._folder / f"{self._viewer.model.recipe.method}{self.format.currentData()}"
        )
        choose(self, "Export as", NEW_FILE, lambda paths: self.export_to(paths[0]), str(name))
