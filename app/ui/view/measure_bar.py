"""The colour map, the ruler with its profile, a region's statistics, and the scores."""

import math
from typing import get_args

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QWidget

from unlensed.app.common.line import Line
from unlensed.app.common.pictures import ColourMap
from unlensed.app.common.quantities import LENGTH
from unlensed.app.ui.view.plots import Plots
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import ACCENT, plain_label, with_tip
from unlensed.reconstruction.phase import line_profile


class MeasureBar(QWidget):
    def __init__(self, viewer: Viewer, plots: Plots) -> None:
        super().__init__()
        self._viewer, self._plots, self._pane = viewer, plots, viewer.panes.result
        self.line: pg.LineSegmentROI | None = None
        self.box: pg.RectROI | None = None
        self.colours = with_tip(QComboBox(), "auto is grey, and cyclic for wrapped phase")
        self.colours.addItems(["auto", *get_args(ColourMap)])
        self.ruler = with_tip(QCheckBox("Ruler"), "Drag its ends on the reconstruction")
        self.profile = with_tip(QCheckBox("Profile"), "Plot the values along the ruler")
        self.region = with_tip(
            QCheckBox("Region"), "Drag it on the reconstruction, and its corner to resize it"
        )
        self.reading = plain_label(wrap=True, selectable=True)
        self.reading.setMinimumWidth(1)
        # If it grew with its text, the view would change, and its reconstruction start again.
        self.reading.setFixedHeight(2 * self.fontMetrics().lineSpacing())
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (plain_label("Colours"), self.colours, self.ruler, self.profile, self.region):
            layout.addWidget(widget)
        layout.addWidget(self.reading, 1)
        self.colours.currentIndexChanged.connect(
            lambda index: viewer.set_colours((None, *get_args(ColourMap))[index])
        )
        for box in (self.ruler, self.profile, self.region):
            box.toggled.connect(self._place_tools)
            viewer.modality_changed.connect(lambda _, box=box: box.setChecked(False))
        self.profile.toggled.connect(plots.offer_profile)
        viewer.picture_shown.connect(self._measure)
        viewer.reframed.connect(lambda: self._place_tools(anew=True))

    def line_ends_um(self) -> list[tuple[float, float]]:
        points = (
            [self.line.mapToParent(point) for point in self.line.listPoints()] if self.line else []
        )
        return [(point.x(), point.y()) for point in points]

    def line_px(self) -> Line | None:
        """The ruler, in the pixels of a saved result."""
        return self._viewer.model.line_px(self.line_ends_um())

    def _place_tools(self, *_: object, anew: bool = False) -> None:
        view, pen = self._pane.canvas.box, pg.mkPen(ACCENT, width=2)
        left, top, right, bottom = self._pane.visible_um
        width, height = right - left, bottom - top
        for name, wanted in (
            ("line", self.ruler.isChecked() or self.profile.isChecked()),
            ("box", self.region.isChecked()),
        ):
            if (tool := getattr(self, name)) and (anew or not wanted):
                view.removeItem(tool)
                setattr(self, name, None)
            if wanted and not getattr(self, name):
                if name == "line":
                    tool = pg.LineSegmentROI(
                        [(left + share * width, top + height / 2) for share in (0.3, 0.7)], pen=pen
                    )
                else:
                    tool = pg.RectROI(
                        (left + 0.4 * width, top + 0.25 * height),
                        (0.2 * width, 0.2 * height),
                        pen=pen,
                    )
                tool.sigRegionChanged.connect(self._measure)
                view.addItem(tool)
                setattr(self, name, tool)
        self._measure()

    def _measure(self) -> None:
        picture, pane, parts = self._viewer.picture, self._pane, []
        if picture and pane.values is not None:
            if picture.scores:
                parts.append("PSNR {:.2f} dB, SSIM {:.3f}".format(*picture.scores))
            if ends := self.line_ends_um():
                parts.append(f"Ruler {LENGTH.format(math.dist(*ends), 4)}")
            if ends and self.profile.isChecked():
                grey = pane.values.mean(2) if pane.values.ndim == 3 else pane.values
                start, end = ((x - 0.5, y - 0.5) for x, y in (pane.place_px(*end) for end in ends))
                places, values = line_profile(grey, start, end)
                self._plots.show_profile(
                    places * picture.pitch_um, values, pane.unit or picture.shown
                )
            if self.box:
                parts.append(self._statistics(pane.values, picture.pitch_um))
        self.reading.setText("   |   ".join(parts))

    def _statistics(self, values: np.ndarray, pitch_um: float) -> str:
        assert self.box
        corners = self.box.pos(), self.box.pos() + self.box.size()
        (left, top), (right, bottom) = (
            np.round(self._pane.place_px(*corner)).clip(0).astype(int) for corner in corners
        )
        if not (part := values[top:bottom, left:right]).size:
            return "The region is off the picture"
        size = " × ".join(LENGTH.format(n * pitch_um, 3) for n in part.shape[1::-1])
        span = f"{part.min():.3g} to {part.max():.3g} {self._pane.unit}"
        return f"{size}: {part.mean():.4g} ± {part.std():.3g}, {span}"
