"""The ruler, and the profile along it."""

import math

import pyqtgraph as pg
from PySide6.QtWidgets import QCheckBox, QGroupBox

from unlensed.app.common.line import Line
from unlensed.app.common.quantities import LENGTH
from unlensed.app.ui.model import places
from unlensed.app.ui.view.plots import ProfilePlot
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.labels import plain_label, with_tip
from unlensed.app.ui.widgets.layouts import Folded, form_layout, row
from unlensed.app.ui.widgets.theme import ACCENT
from unlensed.reconstruction.phase import line_profile


class RulerPanel(QGroupBox):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__("Length and profile")
        self._viewer, self._pane = viewer, viewer.panes.result
        self.line: pg.LineSegmentROI | None = None
        self.ruler = with_tip(QCheckBox("Ruler"), "Drag its ends on the reconstruction")
        self.reading = plain_label(selectable=True)
        self.plot = ProfilePlot()
        self.profile = Folded("Profile along the ruler", self.plot)
        layout = form_layout(self)
        layout.addRow(row(self.ruler, self.reading))
        layout.addRow(self.profile)
        self.ruler.toggled.connect(self._place)
        self.profile.toggled.connect(lambda on: self.ruler.setChecked(on or self.ruler.isChecked()))
        viewer.modality_changed.connect(lambda: self.ruler.setChecked(False))
        viewer.reframed.connect(self._place)
        for signal in (viewer.picture_shown, viewer.picture_gone, self.profile.toggled):
            signal.connect(self._measure)

    def line_ends_um(self) -> list[tuple[float, float]]:
        """In the pane."""
        points = (
            [self.line.mapToParent(point) for point in self.line.listPoints()] if self.line else []
        )
        return [(point.x(), point.y()) for point in points]

    def line_px(self) -> Line | None:
        """The ruler, in the pixels of a saved result."""
        return places.line_px(self._viewer.model, self.line_ends_um())

    def _place(self) -> None:
        view = self._pane.canvas.box
        if self.line:
            view.removeItem(self.line)
            self.line = None
        if self.ruler.isChecked():
            left, top, right, bottom = self._pane.visible_um
            ends = [(left + share * (right - left), (top + bottom) / 2) for share in (0.3, 0.7)]
            self.line = pg.LineSegmentROI(ends, pen=pg.mkPen(ACCENT, width=2))
            self.line.sigRegionChanged.connect(self._measure)
            view.addItem(self.line)
        self._measure()

    def _measure(self) -> None:
        picture, pane, ends = self._viewer.picture, self._pane, self.line_ends_um()
        if not (picture and pane.layer and ends):
            if self.reading.text():
                self.reading.clear()
                self.plot.forget()
            return
        values = pane.layer.values
        self.reading.setText(LENGTH.format(math.dist(*ends) / pane.layer.magnification, 4))
        if self.plot.isVisibleTo(self):
            start, end = ((x - 0.5, y - 0.5) for x, y in (pane.place_px(*end) for end in ends))
            grey = values.mean(2) if values.ndim == 3 else values
            steps, along = line_profile(grey, start, end)
            self.plot.show_profile(steps * picture.pitch_um, along, pane.unit or picture.shown)
