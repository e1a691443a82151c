"""A sketch of a bench from the side, which names its parts and lights up one of them."""

from collections.abc import Mapping

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from unlensed.app.ui.widgets.theme import AMBER, MUTED, TEXT

_WIDTH, _HEIGHT = 280, 210
_AXIS, _LIGHT_Y, _SAMPLE_Y, _SENSOR_Y, _STAGE_X = 112, 18, 112, 178, 30
_TEXT_X = 178


class BenchDrawing(QWidget):
    """Its parts are `light`, `sample`, `distance`, `camera`, `stage` and `limits`."""

    def __init__(self) -> None:
        super().__init__()
        self._labels: Mapping[str, str] = {}
        self._lit: tuple[str, ...] = ()
        self.setMinimumSize(_WIDTH, _HEIGHT)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def show_parts(self, labels: Mapping[str, str], lit: tuple[str, ...] = ()) -> None:
        """The stage and its limits are drawn only if they have a label."""
        self._labels, self._lit = labels, lit
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate((self.width() - _WIDTH) / 2, 0)
            font = painter.font()
            font.setPixelSize(11)
            painter.setFont(font)
            beam = [(-7, _LIGHT_Y), (7, _LIGHT_Y), (42, _SENSOR_Y), (-42, _SENSOR_Y)]
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(120, 220, 130, 45))
            painter.drawPolygon(QPolygonF([QPointF(_AXIS + x, y) for x, y in beam]))
            self._block(painter, "light", QRectF(_AXIS - 12, _LIGHT_Y - 12, 24, 14))
            self._block(painter, "sample", QRectF(_AXIS - 52, _SAMPLE_Y - 2, 104, 4))
            self._block(painter, "camera", QRectF(_AXIS - 48, _SENSOR_Y, 96, 6))
            self._block(painter, "camera", QRectF(_AXIS - 34, _SENSOR_Y + 7, 68, 18))
            self._arrow(painter, "distance", _AXIS + 20, _SAMPLE_Y + 4, _SENSOR_Y - 2)
            places = {"light": _LIGHT_Y - 4, "sample": _SAMPLE_Y - 8, "camera": _SENSOR_Y + 12}
            for part, y in (places | {"distance": (_SAMPLE_Y + _SENSOR_Y) // 2}).items():
                self._name(painter, part, QRectF(_TEXT_X, y - 22, _WIDTH - _TEXT_X, 44))
            if "stage" in self._labels:
                self._draw_stage(painter)

    def _draw_stage(self, painter: QPainter) -> None:
        self._block(painter, "stage", QRectF(_STAGE_X, 62, 5, 141))
        self._block(painter, "stage", QRectF(_STAGE_X - 5, _SAMPLE_Y - 6, 35, 12))
        self._arrow(painter, "stage", _STAGE_X - 16, _SAMPLE_Y - 22, _SAMPLE_Y + 22)
        self._name(painter, "stage", QRectF(0, 26, 92, 34))
        if "limits" in self._labels:
            painter.setPen(QPen(self._colour("limits"), 1.2, Qt.PenStyle.DashLine))
            for y in (72, _SENSOR_Y - 16):
                painter.drawLine(QLineF(_STAGE_X - 22, y, _AXIS + 52, y))
            self._name(painter, "limits", QRectF(_TEXT_X, 50, _WIDTH - _TEXT_X, 40))

    def _colour(self, part: str) -> QColor:
        return QColor(AMBER if part in self._lit else MUTED)

    def _block(self, painter: QPainter, part: str, place: QRectF) -> None:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(self._colour(part))
        painter.drawRoundedRect(place, 2, 2)

    def _arrow(self, painter: QPainter, part: str, x: float, top: float, bottom: float) -> None:
        painter.setPen(QPen(self._colour(part), 1.3))
        painter.drawLine(QLineF(x, top, x, bottom))
        for y, inwards in ((top, 6), (bottom, -6)):
            for side in (-3.5, 3.5):
                painter.drawLine(QLineF(x, y, x + side, y + inwards))

    def _name(self, painter: QPainter, part: str, place: QRectF) -> None:
        painter.setPen(QColor(AMBER if part in self._lit else TEXT))
        flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap
        painter.drawText(place, flags, self._labels.get(part, ""))
