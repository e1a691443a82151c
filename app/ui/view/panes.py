"""Two images side by side, in micrometres, each with its scale bar and colour bar."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from unlensed.app.common.pictures import ColourMap, colour_table, round_length_um, to_bytes
from unlensed.app.common.quantities import LENGTH
from unlensed.app.common.viewport import Box
from unlensed.app.ui.model.view_model import Layer
from unlensed.app.ui.widgets.controls import plain_label

_SCALE_BAR_SHARE = 0.25
_PLATE = QColor(0, 0, 0, 160)


class _Canvas(pg.GraphicsView):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(background="k")
        self.box = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self.box.disableAutoRange()
        self.setCentralItem(self.box)
        self.colour_bar: tuple[ColourMap, str, str] | None = None
        """The map, and the values at its ends."""

    def scale_bar(self) -> tuple[float, float]:
        """A round length in micrometres, and its width on the screen."""
        um_per_px = self.box.viewRect().width() / max(self.box.width(), 1)
        length_um = round_length_um(max(_SCALE_BAR_SHARE * self.width() * um_per_px, 1e-9))
        return length_um, length_um / um_per_px

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.colour_bar:
            return
        length_um, width = self.scale_bar()
        colours, low, high = self.colour_bar
        align, line = Qt.AlignmentFlag, self.fontMetrics().height()
        with QPainter(self.viewport()) as painter:
            painter.setPen("white")
            plate = QRectF(8, self.height() - line - 26, max(width, 4 * line) + 16, line + 18)
            painter.fillRect(plate, _PLATE)
            painter.fillRect(
                QRectF(plate.center().x() - width / 2, plate.bottom() - 10, width, 4), "white"
            )
            painter.drawText(
                plate.adjusted(0, 2, 0, 0), align.AlignHCenter, LENGTH.format(length_um)
            )
            wide = max(self.fontMetrics().horizontalAdvance(f"{low}    {high}") + 16, 9 * line)
            plate = QRectF(self.width() - wide - 8, plate.top(), wide, plate.height())
            painter.fillRect(plate, _PLATE)
            ramp = QImage(colour_table(colours).data, 256, 1, QImage.Format.Format_RGB888)
            painter.drawImage(QRectF(plate.left() + 8, plate.bottom() - 13, wide - 16, 8), ramp)
            for text, side in ((low, align.AlignLeft), (high, align.AlignRight)):
                painter.drawText(plate.adjusted(8, 2, -8, 0), side, text)


class Pane(QWidget):
    hovered = Signal(str)
    """The place and the value under the pointer."""

    def __init__(self) -> None:
        super().__init__()
        self.title, self.canvas = plain_label(), _Canvas()
        self.title.setMinimumWidth(1)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.canvas.box.addItem(self.image)
        self.values: np.ndarray | None = None
        self.box_um: Box = 0, 0, 0, 0
        self.unit = ""
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.title)
        layout.addWidget(self.canvas)
        self.canvas.scene().sigMouseMoved.connect(self._hover)

    @property
    def visible_um(self) -> Box:
        (left, right), (top, bottom) = self.canvas.box.viewRange()
        return left, top, right, bottom

    def show_layer(self, layer: Layer) -> None:
        values, levels, unit = layer.values, layer.levels, layer.unit
        self.values, self.box_um, self.unit = values, layer.box_um, unit
        left, top, right, bottom = layer.box_um
        colours: ColourMap = "grey" if values.ndim == 3 else layer.colours
        self.canvas.colour_bar = colours, f"{levels[0]:.4g}", f"{levels[1]:.4g} {unit}".strip()
        table = None if colours == "grey" else colour_table(colours)
        self.image.setImage(to_bytes(values, levels), autoLevels=False, levels=None, lut=table)
        self.image.setRect(QRectF(left, top, right - left, bottom - top))
        self.canvas.viewport().update()
        self.title.setText(layer.title)

    def show_nothing(self, why: str) -> None:
        self.values = self.canvas.colour_bar = None
        self.image.clear()
        self.canvas.viewport().update()
        self.title.setText(why)

    def look_at(self, box_um: Box) -> None:
        left, top, right, bottom = box_um
        self.canvas.box.setRange(xRange=(left, right), yRange=(top, bottom))

    def place_px(self, x_um: float, y_um: float) -> tuple[float, float]:
        """In `values`, whose first pixel runs from 0 to 1."""
        assert self.values is not None
        left, top, right, _ = self.box_um
        pitch_um = (right - left) / self.values.shape[1]
        return (x_um - left) / pitch_um, (y_um - top) / pitch_um

    def _hover(self, position: QPointF) -> None:
        if self.values is None:
            return
        point = self.canvas.box.mapSceneToView(position)
        column, row = self.place_px(point.x(), point.y())
        text = f"x = {LENGTH.format(point.x(), 5)}, y = {LENGTH.format(point.y(), 5)}"
        if 0 <= row < self.values.shape[0] and 0 <= column < self.values.shape[1]:
            numbers = ", ".join(
                f"{each:.5g}" for each in np.atleast_1d(self.values[int(row), int(column)])
            )
            text += f": {numbers} {self.unit}"
        self.hovered.emit(text)


class Panes(QWidget):
    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.camera, self.result = Pane(), Pane()
        self.linked = True
        """Whether they share one pan and zoom."""
        self._following = False
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for pane, other in ((self.camera, self.result), (self.result, self.camera)):
            layout.addWidget(pane, 1)
            pane.canvas.box.sigRangeChanged.connect(lambda *_, a=pane, b=other: self._follow(a, b))

    @property
    def visible_um(self) -> Box:
        return self.result.visible_um

    @property
    def screen_pixels(self) -> int:
        canvas = self.result.canvas
        return int(canvas.width() * canvas.height() * self.devicePixelRatioF() ** 2)

    def _follow(self, leader: Pane, follower: Pane) -> None:
        if not self._following:
            self._following = True
            if self.linked:
                follower.canvas.box.setRange(leader.canvas.box.targetRect())
            self._following = False
            self.moved.emit()
