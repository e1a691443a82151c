"""The focus curve and the line profile."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QTabWidget

from unlensed.app.common.quantities import LENGTH
from unlensed.app.ui.widgets.controls import ACCENT, button
from unlensed.reconstruction.result import Focus


class Plots(QTabWidget):
    def __init__(self) -> None:
        super().__init__()
        self.profiling = False
        self._focus, self._profile = pg.PlotWidget(), pg.PlotWidget()
        self._focus.setLabel("left", "score")
        self._profile.getPlotItem().setContentsMargins(0, 8, 8, 0)  # room for the outer labels
        for plot in (self._focus, self._profile):
            plot.getAxis("left").enableAutoSIPrefix(False)
        self._focus.setLogMode(x=True)
        self.focus_curve = self._focus.plot(pen="w")
        self.profile_curve = self._profile.plot(pen=ACCENT)
        self._peak = self._focus.plot(pen=None, symbol="o", symbolBrush=ACCENT)
        self.addTab(self._focus, "Focus")
        self.addTab(self._profile, "Profile")
        self.setCornerWidget(button("Hide", "Until the next autofocus or profile", self.hide))
        self.setFixedHeight(10 * self.fontMetrics().lineSpacing() + 20)
        self.hide()

    def show_focus(self, focus: Focus) -> None:
        self.focus_curve.setData(focus.distances_um, focus.scores)
        rounds = (size * 10.0**power for power in range(-2, 9) for size in (1, 2, 5))
        self._focus.getAxis("bottom").setTicks(
            [[(np.log10(at), LENGTH.format(at)) for at in rounds]]
        )
        peak = [focus.distance_um] if focus.distance_um and focus.scores else []
        self._peak.setData(peak, [np.interp(at, focus.distances_um, focus.scores) for at in peak])
        if not self.profiling:
            self.setCurrentWidget(self._focus)
        self.show()

    def offer_profile(self, on: bool) -> None:
        self.profiling = on
        self.setCurrentWidget(self._profile if on else self._focus)
        self.setVisible(on)

    def show_profile(self, places_um: np.ndarray, values: np.ndarray, unit: str) -> None:
        scale, name = (1e-3, "mm") if places_um[-1] > 5000 else (1, "µm")
        self.profile_curve.setData(places_um * scale, values, connect="finite")
        self._profile.setLabel("bottom", f"Along the ruler ({name})")
        self._profile.setLabel("left", unit)
