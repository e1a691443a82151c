"""Designing a mask of zone plates, with a drawing and a report that follow the fields."""

import time
from pathlib import Path

from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QDialog, QHBoxLayout, QVBoxLayout, QWidget

from unlensed.app.common.fields import to_user
from unlensed.app.common.quantities import LENGTH
from unlensed.app.modalities.fza.mask import MaskDesign
from unlensed.app.modalities.fza.mask_files import write_mask
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.app.storage.files import unused
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.file_dialogs import FOLDER, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import plain_label, sentence
from unlensed.app.ui.widgets.layouts import dialog_buttons, resize_within_screen, scrolling
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.ui.workspace import Workspace

_PUBLISHED = MaskDesign(r1_um=400, aperture_um=5000)


class _Drawing(QWidget):
    """Drawn off the event loop, as a plate may have hundreds of zones."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks, self._image, self._turn = tasks, QImage(), 0
        self.mask_design: MaskDesign | None = None

    def show_mask(self, mask: MaskDesign | None) -> None:
        self.mask_design, size = mask, self.size() * self.devicePixelRatioF()
        self._turn = turn = self._turn + 1

        def draw() -> QImage:
            return _drawn(mask, size) if mask and turn == self._turn else QImage()

        def take(image: QImage) -> None:
            if turn == self._turn:
                self._image = image
                self.update()

        self._tasks.run(draw, take, owner=self)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.show_mask(self.mask_design)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.drawImage(self.rect(), self._image)


def _drawn(mask: MaskDesign, size: QSize) -> QImage:
    """Chrome is black, as in the files."""
    (image := QImage(size, QImage.Format.Format_RGB32)).fill(Qt.GlobalColor.black)
    width_um, height_um = mask.size_um
    scale = min(size.width() / width_um, size.height() / height_um)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        for x, y, radius, clear in mask.discs():
            painter.setBrush(Qt.GlobalColor.white if clear else Qt.GlobalColor.black)
            centre = QPointF(size.width() / 2 + scale * x, size.height() / 2 - scale * y)
            painter.drawEllipse(centre, scale * radius, scale * radius)
            time.sleep(0)  # painting keeps the interpreter, which the event loop may be waiting for
    return image


class MaskDialog(QDialog):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.window)
        self.setWindowTitle("Design a mask")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._workspace = workspace
        self.form = Form(MaskDesign, _first_design(workspace))
        self.drawing, self.report = (
            _Drawing(workspace.tasks),
            plain_label(wrap=True, selectable=True),
        )
        self.drawing.setMinimumSize(440, 300)
        self.save = button(
            "Save…", "As GDSII and SVG for a mask shop, with the report", self._save, primary=True
        )
        layout, right = QHBoxLayout(self), QVBoxLayout()
        layout.addWidget(scrolling(self.form), 2)
        layout.addLayout(right, 3)
        right.addWidget(self.drawing, 1)
        right.addWidget(self.report)
        right.addWidget(dialog_buttons(self.save, button("Close", "", self.close)))
        resize_within_screen(self, 940, 600)
        self.form.changed.connect(self._redraw)
        self._redraw()

    def _redraw(self) -> None:
        try:
            lines = (mask := self.form.value()).report()
            self.drawing.show_mask(mask)
        except ValueError as error:
            lines = [sentence(str(error))]
            self.drawing.show_mask(None)
        self.report.setText("\n".join(lines))
        self.save.setEnabled(self.drawing.mask_design is not None)

    def _save(self) -> None:
        def write(paths: list[Path]) -> None:
            if mask := self.drawing.mask_design:
                folder = unused(paths[0] / "mask")
                self._workspace.tasks.run(
                    lambda: write_mask(mask, folder),
                    lambda _: self.report.setText(f"{self.report.text()}\nDrawn in {folder}"),
                    failed=self.report.setText,
                    owner=self,
                )

        choose(self, "Where to put the mask", FOLDER, write)


def _first_design(workspace: Workspace) -> dict[str, object]:
    """The bench's own plates, or else the MLDM paper's."""
    typed, profile = to_user(_PUBLISHED), workspace.session.profile
    if not (profile and isinstance(fza := profile.setup, FzaBench)):
        return typed
    own = {key: value for key, value in to_user(fza).items() if value}
    keys = "r1", "other_r1", "aperture", "phases", "gap", "distance"
    sensor = {
        "pitch": LENGTH.format(profile.optics.pitch_um * fza.bin, 6),
        "region": fza.region_size_px // fza.bin,
    }
    return typed | {key: own[key] for key in keys if key in own} | sensor
