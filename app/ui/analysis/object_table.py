"""The columns of the table of objects, and the histogram of one of them."""

import numpy as np
from PySide6.QtWidgets import QVBoxLayout, QWidget

from unlensed.app.ui.view.plots import HistogramPlot
from unlensed.app.ui.widgets.controls import Choice
from unlensed.reconstruction.analysis.objects import Columns, weighed_masses_pg

_MEASURES = {
    "diameter_um": ("Diameter\n(µm)", 2),
    "dry_mass_pg": ("Dry mass\n(pg)", 2),
    "z_um": ("Depth\n(µm)", 1),
    "area_um2": ("Area\n(µm²)", 1),
    "optical_volume_um3": ("Optical volume\n(µm³)", 3),
    "absorbance": ("Absorbance", 3),
    "eccentricity": ("Eccentricity", 2),
    "circularity": ("Circularity", 2),
}
HEADINGS = {"id": ("No.", 0)} | _MEASURES | {"x_um": ("x\n(µm)", 1), "y_um": ("y\n(µm)", 1)}


def why_marked(table: Columns, row: int) -> str:
    if table["counted"][row]:
        return ""
    return "It is cut by the edge." if table["at_edge"][row] else "Its phase is not reliable."


class Histogram(QWidget):
    """Of the objects that are counted."""

    def __init__(self) -> None:
        super().__init__()
        self._table: Columns = {}
        self.column = Choice("What to show the spread of")
        for name, (title, _) in _MEASURES.items():
            self.column.addItem(title.replace("\n", " "), name)
        self.plot = HistogramPlot("Objects", 10)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.addWidget(self.column)
        layout.addWidget(self.plot)
        self.column.currentIndexChanged.connect(lambda: self.show_table(self._table))

    def show_table(self, table: Columns) -> None:
        self._table, name = table, self.column.currentData()
        values = table[name][table["counted"]] if table else np.zeros(0)
        values = weighed_masses_pg(table) if table and name == "dry_mass_pg" else values
        self.plot.show_values(values, self.column.currentText())
