"""Exports what is on show, or what was opened."""

from enum import Enum
from pathlib import Path
from typing import get_args

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QVBoxLayout, QWidget

from unlensed.app.common.line import Line
from unlensed.app.common.pictures import ColourMap
from unlensed.app.export.formats import applies, format_of
from unlensed.app.export.settings import FIGURE_LAYOUT, FORMATS, ExportSettings
from unlensed.app.modalities.given import Geometry
from unlensed.app.storage.files import unused
from unlensed.app.ui.model.levels import RAW
from unlensed.app.ui.runs.opened_panel import OpenedPanel
from unlensed.app.ui.runs.source_switch import SourceSwitch
from unlensed.app.ui.view.saving_panel import SavingPanel
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.view.work_bar import WorkBar
from unlensed.app.ui.widgets.controls import Choice, button
from unlensed.app.ui.widgets.file_dialogs import NEW_FILE, choose, with_suffix
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import Remark, field_label
from unlensed.app.ui.widgets.layouts import (
    add_to,
    dialog_buttons,
    form_layout,
    resize_within_screen,
    scrolling,
)
from unlensed.app.worker.jobs import EveryTimePoint, ExportJob, Stored


class _What(Enum):
    PICTURE = "this reconstruction, whole"
    TIME_LAPSE = "every time point, reconstructed"
    RAW = "the raw frames"
    SAVED = "the saved result"
    ALL_SAVED = "every time point, as saved"


class ExportDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        viewer: Viewer,
        saving: SavingPanel,
        work: WorkBar,
        source: SourceSwitch,
        opened: OpenedPanel,
        line: Line | None,
        folder: Path,
    ) -> None:
        super().__init__(parent)
        self._viewer, self._work, self._opened, self._folder = viewer, work, opened, folder
        self._saving, self._switch = saving, source
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        resize_within_screen(self, 520, 560)
        frames = None if viewer.model.shows_bench else opened.frames
        self._saved = viewer.scene.saved if viewer.scene else None
        self.what = Choice()
        self.format = Choice()
        views = viewer.picture.views if viewer.picture else ()
        self.form = Form(
            ExportSettings,
            without=FIGURE_LAYOUT,
            suggestions={"channel": views, "colours": get_args(ColourMap)},
        )
        offered = [_What.PICTURE]
        if self._saved:
            offered = [_What.SAVED, _What.ALL_SAVED][: len(opened.results)]
        elif source.held_run:
            offered += [_What.TIME_LAPSE, _What.RAW] if source.held_time_lapse else [_What.RAW]
        elif frames:
            offered += [_What.TIME_LAPSE, _What.RAW] if frames.time_points > 1 else [_What.RAW]
        for what in offered:
            self.what.addItem(what.value, what)
        for suffix, name in FORMATS.items():
            self.format.addItem(f"{name} ({suffix})", suffix)
        self.form.fill("line", line or "")
        self.message = Remark(2)
        choices = form_layout(top := QWidget(), margin=0)
        choices.addRow(field_label("What to export"), self.what)
        choices.addRow(field_label("Format"), self.format)
        start = button("Export…", "Choose a new file's name", self._choose, primary=True)
        layout = QVBoxLayout(self)
        layout.addWidget(page := scrolling(steady=True))
        add_to(page, top, self.form)
        layout.addWidget(self.message)
        layout.addWidget(dialog_buttons(start, button("Close", "", self.reject)))
        self.what.currentIndexChanged.connect(self._take_look)
        self._take_look()
        for box in (self.what, self.format):
            box.currentIndexChanged.connect(self._show_fields)
        self._show_fields()

    def export_to(self, path: Path) -> None:
        suffix = self.format.currentData()
        what = self.what.currentData()
        path = with_suffix(path, suffix)
        try:
            format_of(path)
            settings = self.form.value()
            source = self._saving.saving(path) if what is _What.PICTURE else self._source(what)
        except (ValueError, OSError) as error:
            self.message.say(str(error), failed=True)
            return
        self._work.write(
            lambda: ExportJob(source() if callable(source) else source, path, settings),
            f"Exported {path}",
        )
        self.accept()

    def _source(self, what: _What) -> Stored | EveryTimePoint:
        paths = tuple(self._opened.paths)
        if self._saved:
            return Stored((self._saved.folder,) if what is _What.SAVED else paths, Geometry())
        if what is _What.TIME_LAPSE and (stored := self._switch.stored()):
            return EveryTimePoint(*stored)
        if run := self._switch.held_run:
            return Stored((run,), Geometry())
        if self._viewer.model.shows_bench:
            raise ValueError("those frames are no longer on show")
        geometry, frames = self._opened.request().geometry, self._opened.frames
        if frames and frames.profile:
            geometry = geometry.model_copy(update={"pitch_um": None, "step_um": None})
        return Stored(paths, geometry)

    def _take_look(self) -> None:
        """Figures and movies start as the window shows their picture."""
        model, is_raw = self._viewer.model, self.what.currentData() is _What.RAW
        picture = None if is_raw else model.picture
        self.form.fill("channel", picture.shown if picture and picture.views else "")
        self.form.fill("colours", "" if is_raw else model.colours)
        self.form.fill("levels", model.locked_levels(RAW if is_raw else None))

    def _show_fields(self) -> None:
        scene = self._viewer.scene
        sweepable = self.what.currentData() in (_What.PICTURE, _What.SAVED) and bool(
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
