"""Two images side by side, in micrometres, each with its scale bar and colour bar."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QImage,
    QPainter,
    QPaintEvent,
    QPixmap,
    QResizeEvent,
    QTransform,
)
from PySide6.QtWidgets import QGraphicsScene, QHBoxLayout, QVBoxLayout, QWidget

from unlensed.app.common.numbers import plain_levels, plain_number
from unlensed.app.common.pictures import ColourMap, colour_table, round_length_um, to_shades
from unlensed.app.common.quantities import LENGTH
from unlensed.app.common.viewport import Box
from unlensed.app.ui.model.layer import Layer
from unlensed.app.ui.widgets.labels import OneLine
from unlensed.app.ui.widgets.theme import FIELD

_SCALE_BAR_SHARE = 0.25
_PLATE = QColor(0, 0, 0, 160)


class _Canvas(pg.GraphicsView):  # type: ignore[misc]
    menu_asked = Signal(QPoint)

    def __init__(self) -> None:
        super().__init__(background=FIELD)
        self.box = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self.box.disableAutoRange()
        # The widget clips anyway, and this would call Python many times in each repaint.
        self.box.setFlag(self.box.GraphicsItemFlag.ItemClipsChildrenToShape, False)
        self.setCentralItem(self.box)
        # An index keeps removed items of pyqtgraph's, and crashes on them once they are collected.
        self.scene().setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.colour_bar: tuple[ColourMap, str, str] | None = None
        """The map, and the values at its ends."""
        self.magnification = 1.0

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_asked.emit(event.globalPos())

    def scale_bar(self) -> tuple[float, float]:
        """A round length at the sample, and its width on the screen."""
        um_per_px = self.box.viewRect().width() / max(self.box.width(), 1) / self.magnification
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
            wide = max(self.fontMetrics().horizontalAdvance(f"{low}    {high}") + 16, 7 * line)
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
        self.title, self.canvas = OneLine(), _Canvas()
        self.image = pg.ImageItem(axisOrder="row-major")
        self.canvas.box.addItem(self.image)
        self.overlay = pg.ItemGroup()
        """The parent for items that are placed in the result's own micrometres."""
        self.overlay.setZValue(1)
        self.canvas.box.addItem(self.overlay)
        self.layer: Layer | None = None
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

    @property
    def screen_px_per_um(self) -> float:
        left, _, right, _ = self.visible_um
        return float(self.canvas.box.width() * self.devicePixelRatioF() / (right - left))

    def show_layer(self, layer: Layer) -> None:
        values, levels, unit = layer.values, layer.levels, layer.unit
        self.layer, self.values, self.box_um, self.unit = layer, values, layer.box_um, unit
        self.canvas.magnification = scale = layer.magnification
        self.overlay.setTransform(QTransform(scale, 0, 0, scale, *layer.to_pane(0, 0)))
        self.overlay.show()
        left, top, right, bottom = layer.box_um
        colours: ColourMap = "grey" if values.ndim == 3 else layer.colours
        low, high = plain_levels(levels)
        self.canvas.colour_bar = colours, low, f"{high} {unit}".strip()
        table = None if colours == "grey" else colour_table(colours)
        shades = to_shades(values, levels, linear_light=layer.linear_light)
        self.image.setImage(shades, autoLevels=False, levels=None, lut=table)
        self.image.setRect(QRectF(left, top, right - left, bottom - top))
        self.canvas.viewport().update()
        self.title.setText(layer.title)

    def show_nothing(self, why: str) -> None:
        self.layer = self.values = self.canvas.colour_bar = None
        self.overlay.hide()
        self.image.clear()
        self.canvas.viewport().update()
        self.title.setText(why)

    def snapshot(self) -> QPixmap:
        """What is on the screen, with its bars and overlays but no buttons."""
        shot: QPixmap = self.canvas.viewport().grab()
        return shot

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
        if self.values is None or not self.layer:
            return
        point = self.canvas.box.mapSceneToView(position)
        column, row = self.place_px(point.x(), point.y())
        x_um, y_um = self.layer.from_pane(point.x(), point.y())
        text = f"x = {LENGTH.format(x_um, 5)}, y = {LENGTH.format(y_um, 5)}"
        if 0 <= row < self.values.shape[0] and 0 <= column < self.values.shape[1]:
            numbers = ", ".join(
                plain_number(float(each), 5)
                for each in np.atleast_1d(self.values[int(row), int(column)])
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
        layout.setSpacing(4)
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

    def resizeEvent(self, event: QResizeEvent) -> None:
        """An odd pixel is left over, so that both panes are equally wide, and so at one scale."""
        self.setContentsMargins(0, 0, self.width() % 2, 0)

    def _follow(self, leader: Pane, follower: Pane) -> None:
        if not self._following:
            self._following = True
            if self.linked:
                follower.canvas.box.setRange(leader.canvas.box.targetRect())
            self._following = False
            self.moved.emit()
