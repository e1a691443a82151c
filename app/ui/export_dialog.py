"""Exports what is on show, or the opened run."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QWidget

from unlensed.app.export.formats import applies, format_of
from unlensed.app.export.settings import FORMATS, ExportSettings
from unlensed.app.fields import from_user
from unlensed.app.request import Request
from unlensed.app.storage.files import unused
from unlensed.app.ui.file_dialogs import NEW_FILE, choose
from unlensed.app.ui.form import Form
from unlensed.app.ui.opened_panel import OpenedPanel
from unlensed.app.ui.scene import HologramScene
from unlensed.app.ui.viewer import Viewer
from unlensed.app.ui.widgets import button, form_layout, plain_label, row
from unlensed.app.ui.work_bar import WorkBar
from unlensed.app.worker.jobs import ExportJob

_PICTURE = "this reconstruction, whole"
_TIME_LAPSE = "every time point, reconstructed"
_RAW = "the run's raw frames"


class ExportDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        viewer: Viewer,
        work: WorkBar,
        opened: OpenedPanel,
        line: str | None,
        folder: Path,
    ) -> None:
        super().__init__(parent)
        self._viewer, self._work, self._opened, self._folder = viewer, work, opened, folder
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(60 * self.fontMetrics().horizontalAdvance("0"))
        self._run = (
            opened.recording
            if not opened.isHidden() and opened.recording and opened.recording.manifest
            else None
        )
        self.what = QComboBox()
        self.format = QComboBox()
        self.form = Form(ExportSettings)
        self.what.addItem(_PICTURE)
        if self._run:
            self.what.addItems([_TIME_LAPSE, _RAW] if self._run.time_points > 1 else [_RAW])
        for suffix, name in FORMATS.items():
            self.format.addItem(f"{name} ({suffix})", suffix)
        self.form.fill("line", line or "")
        self.form.fill("colours", viewer.colours or "")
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
        what = self.what.currentText()
        path = path if path.name.lower().endswith(suffix) else path.with_name(path.name + suffix)
        try:
            format_of(path)
            settings = from_user(ExportSettings, self.form.typed())
            source = self._run and (
                self._run.paths[0] if what == _RAW else (self._run.paths[0], self._request())
            )
        except (ValueError, OSError) as error:
            self.message.setText(str(error))
            return
        if source and what != _PICTURE:
            self._work.write(lambda: ExportJob(source, path, settings), f"Exported {path}")
        elif save := self._work.saving(path):
            self._work.write(lambda: ExportJob(save(), path, settings), f"Exported {path}")
        self.accept()

    def _request(self) -> Request:
        """The window's focus and method, for every time point."""
        request = self._opened.request()
        scene = self._viewer.scene
        recipe = self._viewer.recipe
        assert scene
        first_um = (
            scene.holograms.distances_um[0]
            if isinstance(scene, HologramScene)
            else scene.distance_um
        )
        geometry = request.geometry.model_copy(
            update={"distance_um": (first_um + self._viewer.offset_um,)}
        )
        return request.model_copy(update=dict(recipe) | {"geometry": geometry})

    def _show_fields(self) -> None:
        sweepable = self.what.currentText() == _PICTURE and isinstance(
            self._viewer.scene, HologramScene
        )
        for key in self.form.editors:
            self.form.show_only_if(
                applies(key, self.format.currentData())
                and (sweepable or key not in ("sweep", "planes")),
                key,
            )

    def _choose(self) -> None:
        name = unused(self._folder / f"{self._viewer.recipe.method}{self.format.currentData()}")
        choose(self, "Export as", NEW_FILE, lambda paths: self.export_to(paths[0]), str(name))
