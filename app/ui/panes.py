"""Two images with one pan and zoom, in micrometres on the sensor."""

import math

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from unlensed.app.quantities import LENGTH
from unlensed.app.ui.widgets import plain_label
from unlensed.app.worker.viewport import Box

_SCALE_BAR_SHARE = 0.25


class _Canvas(pg.GraphicsView):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(background="k")
        self.box = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self.box.disableAutoRange()
        self.setCentralItem(self.box)

    def scale_bar(self) -> tuple[float, float]:
        """A round length in micrometres, and its width on the screen."""
        um_per_px = self.box.viewRect().width() / max(self.box.width(), 1)
        most_um = max(_SCALE_BAR_SHARE * self.width() * um_per_px, 1e-9)
        decade = 10 ** math.floor(math.log10(most_um))
        length_um = next(size * decade for size in (5, 2, 1, 0.5) if size * decade <= most_um)
        return length_um, length_um / um_per_px

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        length_um, width = self.scale_bar()
        plate = QRectF(8, self.height() - 42, max(width, 60) + 16, 34)
        with QPainter(self.viewport()) as painter:
            painter.fillRect(plate, QColor(0, 0, 0, 160))
            painter.fillRect(
                QRectF(plate.center().x() - width / 2, plate.bottom() - 10, width, 4), "white"
            )
            painter.setPen("white")
            painter.drawText(
                plate.adjusted(0, 2, 0, 0), Qt.AlignmentFlag.AlignHCenter, LENGTH.format(length_um)
            )


class Pane(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.canvas = plain_label(), _Canvas()
        self.title.setMinimumWidth(1)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.canvas.box.addItem(self.image)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.title)
        layout.addWidget(self.canvas)

    def show_image(self, grey: np.ndarray, box_um: Box) -> None:
        left, top, right, bottom = box_um
        self.image.setImage(grey, autoLevels=False, levels=None)
        self.image.setRect(QRectF(left, top, right - left, bottom - top))


class Panes(QWidget):
    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.camera, self.result = Pane(), Pane()
        self._following = False
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for pane, other in ((self.camera, self.result), (self.result, self.camera)):
            layout.addWidget(pane, 1)
            pane.canvas.box.sigRangeChanged.connect(lambda *_, a=pane, b=other: self._follow(a, b))

    @property
    def visible_um(self) -> Box:
        (left, right), (top, bottom) = self.result.canvas.box.viewRange()
        return left, top, right, bottom

    @property
    def screen_pixels(self) -> int:
        canvas = self.result.canvas
        return int(canvas.width() * canvas.height() * self.devicePixelRatioF() ** 2)

    def look_at(self, box_um: Box) -> None:
        left, top, right, bottom = box_um
        self.camera.canvas.box.setRange(xRange=(left, right), yRange=(top, bottom))

    def _follow(self, leader: Pane, follower: Pane) -> None:
        if not self._following:
            self._following = True
            follower.canvas.box.setRange(leader.canvas.box.targetRect())
            self._following = False
            self.moved.emit()
