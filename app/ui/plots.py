"""The focus curve and the line profile."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QTabWidget

from unlensed.app.quantities import LENGTH
from unlensed.app.ui.viewer import UNITS, Viewer
from unlensed.app.ui.widgets import button
from unlensed.reconstruction.phase import line_profile
from unlensed.reconstruction.result import Focus

_ACCENT = "#ffb84d"


class Plots(QTabWidget):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self.line: pg.LineSegmentROI | None = None
        self._focus, self._profile = pg.PlotWidget(), pg.PlotWidget()
        self._focus.setLabel("left", "score")
        self._focus.setLogMode(x=True)
        self._profile.setLabel("bottom", "Along the line (µm)")
        self.focus_curve, self.profile_curve = (
            self._focus.plot(pen="w"),
            self._profile.plot(pen=_ACCENT),
        )
        self._peak = self._focus.plot(pen=None, symbol="o", symbolBrush=_ACCENT)
        self.addTab(self._focus, "Focus")
        self.addTab(self._profile, "Profile")
        self.setCornerWidget(button("Hide", "Until the next autofocus or profile", self.hide))
        self.setFixedHeight(180)
        self.hide()
        viewer.picture_shown.connect(self._show_profile)

    def show_focus(self, focus: Focus) -> None:
        self.focus_curve.setData(focus.distances_um, focus.scores)
        rounds = (size * 10.0**power for power in range(-2, 9) for size in (1, 2, 5))
        self._focus.getAxis("bottom").setTicks(
            [[(np.log10(at), LENGTH.format(at)) for at in rounds]]
        )
        peak = [focus.distance_um] if focus.distance_um and focus.scores else []
        self._peak.setData(peak, [np.interp(at, focus.distances_um, focus.scores) for at in peak])
        if not self.line:
            self.setCurrentWidget(self._focus)
        self.show()

    def set_profiling(self, on: bool) -> None:
        box = self._viewer.panes.result.canvas.box
        if self.line:
            box.removeItem(self.line)
            self.line = None
        if on:
            left, top, right, bottom = self._viewer.panes.visible_um
            ends = [(left + share * (right - left), (top + bottom) / 2) for share in (0.3, 0.7)]
            self.line = pg.LineSegmentROI(ends, pen=pg.mkPen(_ACCENT, width=2))
            self.line.sigRegionChanged.connect(self._show_profile)
            box.addItem(self.line)
            self.setCurrentWidget(self._profile)
            self._show_profile()
        self.setVisible(on)

    def line_ends_um(self) -> list[tuple[float, float]]:
        points = (
            [self.line.mapToParent(point) for point in self.line.listPoints()] if self.line else []
        )
        return [(point.x(), point.y()) for point in points]

    def _show_profile(self) -> None:
        if not (self.line and (picture := self._viewer.picture)):
            return
        left, top, right, _ = self._viewer.picture_box_um
        pitch_um = (right - left) / picture.values.shape[1]
        start, end = (
            ((x - left) / pitch_um - 0.5, (y - top) / pitch_um - 0.5)
            for x, y in self.line_ends_um()
        )
        places, values = line_profile(picture.values, start, end)
        self.profile_curve.setData(places * pitch_um, values, connect="finite")
        self._profile.setLabel("left", UNITS.get(picture.shown, "amplitude"))
