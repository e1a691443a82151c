"""A region of any shape on the picture, and what it holds."""

from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QGroupBox

from unlensed.app.common.numbers import plain_number
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.labels import plain_label, sentence, with_tip
from unlensed.app.ui.widgets.layouts import form_layout, row
from unlensed.app.ui.widgets.theme import GREEN
from unlensed.reconstruction.analysis.regions import Region, contents

_HOW = "Drag its corners. Click a side to add a corner, and right-click a corner to remove it."
_CORNERS, _SIZE = 6, 0.2  # of the view


class RegionPanel(QGroupBox):
    limit_changed = Signal()

    def __init__(self, viewer: Viewer, increment: Callable[[], float]) -> None:
        super().__init__("Region")
        self._viewer, self._pane, self._increment = viewer, viewer.panes.result, increment
        self.polygon: pg.PolyLineROI | None = None
        self.wanted = with_tip(QCheckBox("Region"), _HOW)
        self.limits = with_tip(QCheckBox("Count only within it"), "Objects go by their centres")
        self.limits.setEnabled(False)
        self.reading = plain_label(wrap=True, selectable=True)
        self.reading.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.reading.setFixedHeight(4 * self.fontMetrics().lineSpacing() + 2)
        self.reading.hide()
        layout = form_layout(self)
        layout.addRow(row(self.wanted, self.limits))
        layout.addRow(self.reading)
        self.wanted.toggled.connect(self._place)
        self.limits.toggled.connect(self.limit_changed)
        viewer.modality_changed.connect(lambda: self.wanted.setChecked(False))
        viewer.reframed.connect(self._place)
        for signal in (viewer.picture_shown, viewer.picture_gone):
            signal.connect(self._measure)

    def limit(self) -> Region | None:
        """To which objects are limited, from the centre of the frame's first pixel."""
        scene, layer = self._viewer.scene, self._pane.layer
        if not (self.polygon and self.limits.isChecked() and scene):
            return None
        corners_um = self._corners_um() - scene.extent_um[:2] - scene.pitch_um / 2
        return Region.model_validate(corners_um / (layer.magnification if layer else 1))

    def _corners_um(self) -> np.ndarray:
        """In the pane."""
        assert self.polygon
        handles = self.polygon.getLocalHandlePositions()
        points = (self.polygon.mapToParent(point) for _, point in handles)
        return np.array([(point.x(), point.y()) for point in points])

    def _place(self) -> None:
        view = self._pane.canvas.box
        if self.polygon:
            view.removeItem(self.polygon)
            self.polygon = None
        if self.wanted.isChecked():
            left, top, right, bottom = self._pane.visible_um
            turns = np.exp(2j * np.pi * np.arange(_CORNERS) / _CORNERS)
            corners = turns * _SIZE * min(right - left, bottom - top)
            places = np.column_stack(
                [corners.real + (left + right) / 2, corners.imag + (top + bottom) / 2]
            )
            self.polygon = pg.PolyLineROI(places.tolist(), True, pen=pg.mkPen(GREEN, width=2))
            self.polygon.sigRegionChanged.connect(self._measure)
            self.polygon.sigRegionChangeFinished.connect(self._tell)
            view.addItem(self.polygon)
        self.limits.setEnabled(bool(self.polygon))
        self.reading.setVisible(bool(self.polygon))
        self._measure()
        self._tell()

    def _tell(self) -> None:
        if self.limits.isChecked():
            self.limit_changed.emit()

    def _measure(self) -> None:
        picture, layer = self._viewer.picture, self._pane.layer
        if not (picture and layer and self.polygon) or len(corners := self._corners_um()) < 3:
            self.reading.clear()
            return
        places_px = np.array([self._pane.place_px(*corner) for corner in corners]) - 0.5
        region = Region.model_validate(places_px * picture.pitch_um)
        try:
            found = contents(layer.values, region, picture.pitch_um)
        except ValueError:
            self.reading.setText(sentence("the region is out of view"))
            return
        unit, number = f" {layer.unit}".rstrip(), plain_number
        lines = [
            f"Area {number(found.area_um2)} µm², integral {number(found.integral)}{unit} µm²",
            f"Mean {number(found.mean)} ± {number(found.spread, 3)}{unit}, "
            f"from {number(found.least, 3)} to {number(found.most, 3)}",
        ]
        if layer.unit == "nm":
            lines.append(f"Dry mass {number(found.integral / 1000 / self._increment())} pg")
        if (places_px < -1).any() or (places_px > layer.values.shape[1::-1]).any():
            lines.append("Only its part in the picture is taken.")
        self.reading.setText("\n".join(lines))
