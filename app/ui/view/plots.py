"""The focus curve and the line profile. Each keeps its room while it is empty."""

import numpy as np
import pyqtgraph as pg

from unlensed.app.common.pictures import plain_number
from unlensed.app.common.quantities import LENGTH
from unlensed.app.ui.widgets.controls import ACCENT
from unlensed.app.ui.widgets.theme import FIELD, MUTED
from unlensed.reconstruction.result import Focus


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

    def show_axes(self, shown: bool) -> None:
        for side in ("left", "bottom"):
            self.getPlotItem().showAxis(side, shown)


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
        self.setTitle("Its curve will show here", color=MUTED, size="9pt")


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
