"""Objects' outlines and their count, over the picture."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QPainterPath
from PySide6.QtWidgets import QGraphicsPathItem

from unlensed.app.analysis.overlay import COUNTED, MARKED
from unlensed.app.ui.view.panes import Pane
from unlensed.reconstruction.analysis.objects import Objects

_MOST_BOLD = 150  # Qt paints wide lines far more slowly
_MOST_CORNERS = 12_000  # about 5 ms of painting; so many objects are only a few pixels wide


class Outlines:
    def __init__(self, pane: Pane) -> None:
        self.counted, self.marked = (QGraphicsPathItem(pane.overlay) for _ in range(2))
        self.count = pg.TextItem(color="w", fill=(0, 0, 0, 160))
        self.count.setParentItem(pane.canvas.box)  # so that it stays in its corner
        self.count.setPos(8, 8)
        self.count.setZValue(2)
        self.clear()

    def show(self, objects: Objects, text: str, only: int | None = None) -> None:
        """Of objects whose outlines are in µm: all, or that of one row."""
        counted = objects.table["counted"]
        shown = np.ones(len(objects), bool) if only is None else np.arange(len(objects)) == only
        width = 2 if shown.sum() <= _MOST_BOLD else 1
        for item, rows, colour in (
            (self.counted, shown & counted, COUNTED),
            (self.marked, shown & ~counted, MARKED),
        ):
            item.setPen(pg.mkPen(colour, width=width))
            item.setPath(_path([objects.outlines[row] for row in np.flatnonzero(rows)]))
        self.count.setText(text)
        self.count.show()

    def clear(self) -> None:
        for item in (self.counted, self.marked):
            item.setPath(QPainterPath())
        self.count.hide()


def _path(outlines: list[np.ndarray]) -> QPainterPath:
    if not outlines:
        return QPainterPath()
    sizes = np.fromiter(map(len, outlines), int)[:, None]
    corners = min(sizes.max(), max(_MOST_CORNERS // len(sizes), 4))
    around = np.arange(corners + 1) % corners * sizes // corners
    points = np.concatenate(outlines)[around + sizes.cumsum(0) - sizes]
    joined = np.tile(np.arange(corners + 1) < corners, len(sizes))
    path: QPainterPath = pg.arrayToQPath(*points.reshape(-1, 2).T, joined)
    return path
