"""The focus curve, the line profile and histograms. Each keeps its room while it is empty."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QSizePolicy

from unlensed.app.common.numbers import plain_number
from unlensed.app.common.quantities import LENGTH
from unlensed.app.ui.widgets.theme import ACCENT, BLUE, FIELD, MUTED
from unlensed.reconstruction.result import Focus

_MOST_BINS = 40


class _PlainAxis(pg.AxisItem):  # type: ignore[misc]
    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [plain_number(each * scale, 6) for each in values]


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """A small plot in the window's colours."""

    def __init__(self, lines_high: int = 0) -> None:
        axes = {side: _PlainAxis(side) for side in ("left", "bottom")}
        super().__init__(background=FIELD, enableMenu=False, axisItems=axes)
        for axis in axes.values():
            axis.enableAutoSIPrefix(False)
            axis.setTextPen(MUTED)
        self.getPlotItem().setContentsMargins(0, 8, 14, 0)  # room for the outer labels
        if lines_high:
            self.setFixedHeight(lines_high * self.fontMetrics().lineSpacing())
            self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def show_axes(self, shown: bool) -> None:
        for side in ("left", "bottom"):
            self.getPlotItem().showAxis(side, shown)


class HistogramPlot(Plot):
    def __init__(self, counted: str, lines_high: int = 0) -> None:
        super().__init__(lines_high)
        self.bars = pg.BarGraphItem(x0=[], x1=[], height=[], brush=BLUE)
        self.addItem(self.bars)
        self.setLabel("left", counted)

    def show_values(self, values: np.ndarray, label: str) -> None:
        values = values[np.isfinite(values)]
        counts, edges = np.histogram(values, min(int(2 * len(values) ** 0.5) + 1, _MOST_BINS))
        self.bars.setOpts(x0=edges[:-1], x1=edges[1:], height=counts)
        self.setLabel("bottom", label)


class FocusPlot(Plot):
    def __init__(self) -> None:
        super().__init__(7)
        self.setLogMode(x=True)
        self.setToolTip("How well each distance focuses, from the last autofocus")
        self.curve = self.plot(pen="w")
        self._peak = self.plot(pen=None, symbol="o", symbolBrush=ACCENT)
        self.forget()

    def show_focus(self, focus: Focus) -> None:
        self.setTitle(None)
        self.curve.setData(focus.distances_um, focus.scores)
        span = max(focus.distances_um, default=1) / min(focus.distances_um, default=1)
        sizes = (1,) if span > 40 else (1, 3) if span > 8 else (1, 1.5, 2, 3, 5, 7)
        rounds = (size * 10.0**power for power in range(-2, 9) for size in sizes)
        self.getAxis("bottom").setTicks([[(np.log10(at), LENGTH.format(at)) for at in rounds]])
        peak = [focus.distance_um] if focus.distance_um and focus.scores else []
        self._peak.setData(peak, [np.interp(at, focus.distances_um, focus.scores) for at in peak])
        self.getPlotItem().showAxis("bottom", bool(focus.scores))

    def forget(self) -> None:
        for curve in (self.curve, self._peak):
            curve.setData([], [])
        self.show_axes(False)
        self.setTitle("Press Autofocus for the curve of sharpness", color=MUTED, size="9pt")


class ProfilePlot(Plot):
    def __init__(self) -> None:
        super().__init__(9)
        self.curve = self.plot(pen=ACCENT)
        self.forget()

    def show_profile(self, places_um: np.ndarray, values: np.ndarray, unit: str) -> None:
        scale, name = (1e-3, "mm") if places_um[-1] > 5000 else (1, "µm")
        self.curve.setData(places_um * scale, values, connect="finite")
        self.setLabel("bottom", f"Along the ruler ({name})")
        self.setLabel("left", unit)

    def forget(self) -> None:
        self.curve.setData([], [])
        self.show_axes(False)
