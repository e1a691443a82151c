"""Composes a figure of the result on show, with a preview."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QImage, QPixmap, QResizeEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from unlensed.app.common.channels import Channel
from unlensed.app.common.fields import from_user, plain_key
from unlensed.app.common.numbers import plain_number
from unlensed.app.common.pictures import ColourMap
from unlensed.app.export.figure import FigurePreview
from unlensed.app.export.formats import format_of
from unlensed.app.export.settings import AUTOMATIC, FIGURE_LAYOUT, FIGURES, ExportSettings
from unlensed.app.modalities.given import Geometry
from unlensed.app.storage.files import unused
from unlensed.app.ui.model import jobs, places
from unlensed.app.ui.model.view_model import PictureState
from unlensed.app.ui.view.saving_panel import SavingPanel
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.view.work_bar import WorkBar
from unlensed.app.ui.widgets.controls import Choice, Entry, button
from unlensed.app.ui.widgets.file_dialogs import NEW_FILE, choose, with_suffix
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import Remark, caption
from unlensed.app.ui.widgets.layouts import (
    dialog_buttons,
    group,
    resize_within_screen,
    row,
    scrolling,
)
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.client import Ticket, Worker
from unlensed.app.worker.jobs import ExportJob, FigureJob, SaveJob, Stored
from unlensed.app.worker.process import Update
from unlensed.drivers.camera.protocol import Region

_LAYOUT = *FIGURE_LAYOUT, "scale_bar"
_REST_MS = 150


class PanelRow:
    """Whether a picture is in the figure, and how it is shown."""

    def __init__(self, channel: Channel, changed: Callable[[], object]) -> None:
        self.name = channel.name
        self.tick = QCheckBox(channel.name.replace("_", " ").replace("&", "&&").capitalize())
        self.colours = Choice("The colour map")
        self.colours.addItem("default", AUTOMATIC)
        for name in get_args(ColourMap):
            self.colours.addItem(name, name)
        unit = f", in {channel.unit}" if channel.unit else ""
        self.levels = Entry(tip=f"The ends of the colour map{unit}, such as -0.5:2")
        self.levels.setPlaceholderText(AUTOMATIC)
        self.widgets: list[QWidget] = [self.tick, self.colours, self.levels]
        for signal in (self.tick.toggled, self.colours.currentIndexChanged, self.levels.entered):
            signal.connect(lambda *_: changed())


class FigureDialog(QDialog):
    """It follows the window's focus and method, but not the live view."""

    def __init__(
        self,
        parent: QWidget,
        viewer: Viewer,
        saving: SavingPanel,
        work: WorkBar,
        worker: Worker,
        tasks: Tasks,
        folder: Path,
    ) -> None:
        super().__init__(parent)
        self._viewer, self._saving, self._work = viewer, saving, work
        self._worker, self._tasks, self._folder = worker, tasks, folder
        self._source: Callable[[], SaveJob | Stored] | None = None
        self._wanted: object = None
        self._ticket: Ticket | None = None
        self._offered: list[Channel] = []
        self.rows: dict[str, PanelRow] = {}
        self.shown: FigurePreview | None = None
        """The preview, while it is that of the present settings."""
        self.setWindowTitle("Figure")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.crop = Form(ExportSettings, only=["crop"], captions=False)
        self.form = Form(ExportSettings, {"width": "180 mm", "font_size": "8"}, only=_LAYOUT)
        self.preview, self.message, self.format = QLabel(), Remark(2), Choice()
        self.preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.preview.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        for suffix, name in FIGURES.items():
            self.format.addItem(name, suffix)
        self.save = button("Save figure…", "", self._choose, primary=True)
        self.in_view = button("The part in view", "Zoom in the window first", self._crop_to_view)
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(self._draw)
        self._lay_out()
        for form in (self.crop, self.form):
            form.changed.connect(self._outdate)
        viewer.picture_shown.connect(self._follow)
        self.finished.connect(self._cancel)
        self.message.say("Waiting for frames that stand still…")
        self._crop_to_view()
        self._follow()

    def settings(self) -> ExportSettings:
        """Raises a `ValueError` that says what is wrong."""
        if not (rows := [each for each in self.rows.values() if each.tick.isChecked()]):
            raise ValueError("tick at least one panel")
        lists = {
            "channel": [each.name for each in rows],
            "colours": [each.colours.currentData() for each in rows],
            "levels": [each.levels.text().strip() or AUTOMATIC for each in rows],
        }
        typed: dict[str, Any] = {key: ";".join(items) for key, items in lists.items()}
        return from_user(ExportSettings, typed | self.crop.typed() | self.form.typed())

    def export_to(self, path: Path) -> None:
        path = with_suffix(path, self.format.currentData(), FIGURES)
        try:
            format_of(path)
            settings = self.settings()
        except (ValueError, OSError) as error:
            self._fail(str(error))
            return
        if source := self._source:
            self._work.write(lambda: ExportJob(source(), path, settings), f"Exported {path}")

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._rest.start()

    def _lay_out(self) -> None:
        self._grid = QGridLayout(rows := QWidget())
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(3)
        whole = button("All of it", "", lambda: self._crop(None))
        about = caption("Each with its colour map, and its levels as low:high.")
        side = scrolling(
            group("Panels", rows, about),
            group("Part", self.crop, row(self.in_view, whole)),
            group("Size", self.form),
            steady=True,
        )
        side.setFixedWidth(50 * self.fontMetrics().horizontalAdvance("0"))
        layout, right = QHBoxLayout(self), QVBoxLayout()
        layout.addWidget(side)
        layout.addLayout(right, 1)
        right.addWidget(self.preview, 1)
        right.addWidget(self.message)
        right.addWidget(dialog_buttons(self.format, self.save, button("Close", "", self.reject)))
        resize_within_screen(self, 1160, 640)

    def _follow(self) -> None:
        model = self._viewer.model
        scene, wanted = model.scene, jobs.wanted(model)
        if not scene or scene.passing or wanted == self._wanted:
            return
        if self._source and model.state is not PictureState.FINISHED:
            return
        try:
            if saved := scene.saved:
                self._source = lambda: Stored((saved.folder,), Geometry())
            else:
                self._source = self._saving.saving(self._folder, line=None, depth_span_um=None)
        except ValueError as error:
            self._fail(str(error))
            return
        self._wanted = wanted
        self._outdate()

    def _crop_to_view(self) -> None:
        self._crop(places.crop(self._viewer.model, self._viewer.panes.visible_um))

    def _crop(self, region: Region | None) -> None:
        self.crop.fill("crop", region)
        self._outdate()

    def _outdate(self) -> None:
        self.shown = None
        self.save.setEnabled(False)
        self._cancel()
        self._rest.start()

    def _cancel(self) -> None:
        self._rest.stop()
        if self._ticket:
            self._ticket.cancel()

    def _draw(self) -> None:
        if not (source := self._source):
            return
        try:
            settings = self.settings() if self.rows else None
        except ValueError as error:
            self._fail(str(error))
            return
        ratio = self.devicePixelRatioF()
        room_px = round(self.preview.width() * ratio), round(self.preview.height() * ratio)

        def updated(update: Update) -> None:
            if self._ticket is ticket and not ticket.future.done() and not ticket.cancelled:
                self.message.say(f"Solving the whole frame, {update.fraction:.0%}")

        def done(answer: tuple[list[Channel], FigurePreview | str]) -> None:
            offered, preview = answer
            if ticket.cancelled:
                return
            if offered != self._offered:
                self._offer(offered)
            elif isinstance(preview, str):
                self._fail(preview)
            else:
                self._show(preview)

        self._cancel()
        self.message.say("Drawing…")
        self._ticket = ticket = self._worker.submit(
            lambda: FigureJob(source(), settings, room_px), self._tasks.posting(updated)
        )
        self._tasks.watch(ticket.future, done, failed=self._fail, owner=self)

    def _offer(self, channels: list[Channel]) -> None:
        """With the first picture and the one on show ticked, each as the window shows it."""
        model = self._viewer.model
        for each in self.rows.values():
            for widget in each.widgets:
                widget.deleteLater()
        self._offered = channels
        self.rows = {plain_key(each.name): PanelRow(each, self._outdate) for each in channels}
        first = next(iter(self.rows.values()))
        for number, each in enumerate(self.rows.values()):
            for column, widget in enumerate(each.widgets):
                self._grid.addWidget(widget, number, column)
        on_show = self.rows.get(plain_key(model.picture.shown) if model.picture else "", first)
        for each in (first, on_show):
            each.tick.setChecked(True)
        on_show.colours.setCurrentText(model.colours or "")
        for key, each in self.rows.items():
            each.levels.setText(model.locked_levels(None if each is on_show else key))
        self._outdate()

    def _show(self, preview: FigurePreview) -> None:
        self.shown, (height, width, _) = preview, preview.rgb.shape
        image = QImage(preview.rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        image.setDevicePixelRatio(self.devicePixelRatioF())
        self.preview.setPixmap(QPixmap.fromImage(image))
        ticked = (each for each in self.rows.values() if each.tick.isChecked())
        for each, levels in zip(ticked, preview.levels, strict=True):
            each.levels.setPlaceholderText(":".join(plain_number(x, 3) for x in levels))
        for form in (self.crop, self.form):
            form.clear_errors()
        self.message.say(
            "{:.0f} × {:.0f} mm, {:,} × {:,} pixels".format(*preview.size_mm, *preview.size_px)
        )
        self.save.setEnabled(True)

    def _fail(self, message: str) -> None:
        worded = self.crop.point_at(message) or self.form.point_at(message)
        self.message.say(worded or message, failed=True)
        if not self.shown:
            self.preview.clear()

    def _choose(self) -> None:
        name = unused(self._folder / f"figure{self.format.currentData()}")
        choose(self, "Save the figure", NEW_FILE, lambda paths: self.export_to(paths[0]), str(name))
