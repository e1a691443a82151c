"""Tracks over the picture, coloured by their depth."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QPainterPath, QTransform
from PySide6.QtWidgets import QGraphicsPathItem

from unlensed.app.common.pictures import colour_table
from unlensed.app.tracking.figure import DEPTH_COLOURS
from unlensed.app.tracking.jobs import Trails
from unlensed.app.ui.view.panes import Pane
from unlensed.app.ui.widgets.theme import AMBER

_SHADES = 16
_MOST_BOLD = 3000  # steps; Qt paints wide lines far more slowly
_MOST_STEPS = 8000  # about 8 ms of painting
_RING_PX = 14


class TracksOverlay:
    def __init__(self, pane: Pane) -> None:
        self._pane = pane
        self._group = pg.ItemGroup()
        self._group.setParentItem(pane.overlay)
        self._colours = colour_table(DEPTH_COLOURS)[
            np.linspace(0, 255, _SHADES).astype(int), :3
        ].tolist()
        self.paths = [QGraphicsPathItem(self._group) for _ in self._colours]
        self.rings = pg.ScatterPlotItem(size=_RING_PX, pen=pg.mkPen(AMBER, width=2), brush=None)
        self.rings.setParentItem(self._group)
        self.rings.hide()

    def fit(self, pitch_um: float) -> None:
        """To the picture on show, whose frame has this pitch on the sensor."""
        if layer := self._pane.layer:
            scale = pitch_um / layer.magnification
            self._group.setTransform(QTransform.fromScale(scale, scale))

    def show_lines(self, trails: Trails | None, only: int | None = None) -> None:
        lines = [x for k, x in trails.lines.items() if only in (None, k)] if trails else []
        steps = _steps(lines)
        depths = np.interp(
            steps[:, :, 2].mean(1), trails.range_um if trails else (0, 1), (0, _SHADES - 1)
        )
        for shade, (item, colour) in enumerate(zip(self.paths, self._colours, strict=True)):
            points = steps[depths.round() == shade, :, :2].reshape(-1, 2)
            item.setPen(pg.mkPen(colour, width=2 if len(steps) <= _MOST_BOLD else 1))
            item.setPath(pg.arrayToQPath(*points.T, "pairs") if len(points) else QPainterPath())

    def show_swimmers(self, trails: Trails | None, time_point: int | None) -> None:
        """Where they are at this time point, or else at their tracks' ends."""
        lines = trails.lines.values() if trails else ()
        places = [
            line[-1] if time_point is None else place_at(line, time_point)
            for line in lines
            if time_point is None or line[0, 3] <= time_point <= line[-1, 3]
        ]
        self.rings.setData(pos=np.reshape(places, (-1, 4))[:, :2])
        self.rings.setVisible(bool(places))  # even with none, it takes a while to paint


def _steps(lines: list[np.ndarray]) -> np.ndarray:
    """(step, its two ends, column). Of very many rows, only some are joined, and every end."""
    if not lines:
        return np.empty((0, 2, 4))
    rows, sizes = np.concatenate(lines), np.fromiter(map(len, lines), int)
    ends = sizes.cumsum() - 1
    kept = np.unique(np.r_[ends, ends - sizes + 1, 0 : len(rows) : len(rows) // _MOST_STEPS + 1])
    pairs = np.column_stack([kept[:-1], kept[1:]])
    return rows.take(pairs[~np.isin(pairs[:, 0], ends)], axis=0)


def place_at(line: np.ndarray, time_point: int) -> np.ndarray:
    """A row like the line's own."""
    return np.array([np.interp(time_point, line[:, 3], column) for column in line.T])
