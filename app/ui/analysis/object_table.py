"""The table of objects, and the histogram of one of its columns."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableView, QVBoxLayout, QWidget

from unlensed.app.analysis.overlay import MARKED
from unlensed.app.common.pictures import plain_number
from unlensed.app.ui.view.plots import Plot
from unlensed.app.ui.widgets.controls import Choice
from unlensed.app.ui.widgets.theme import BLUE
from unlensed.reconstruction.analysis.objects import Columns, weighed_masses_pg

_Index = QModelIndex | QPersistentModelIndex
_TOP = QModelIndex()
_MEASURES = {
    "diameter_um": "Diameter\n(µm)",
    "dry_mass_pg": "Dry mass\n(pg)",
    "z_um": "Depth\n(µm)",
    "area_um2": "Area\n(µm²)",
    "optical_volume_um3": "Optical vol.\n(µm³)",
    "absorbance": "Absorb-\nance",
    "eccentricity": "Eccen-\ntricity",
    "circularity": "Circu-\nlarity",
}
_COLUMNS = [*({"id": "No."} | _MEASURES | {"x_um": "x\n(µm)", "y_um": "y\n(µm)"}).items()]
_MOST_BINS = 40


class _Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.table: Columns = {}
        self.order = np.zeros(0, int)
        self._sorting = 0, Qt.SortOrder.AscendingOrder

    def show(self, table: Columns) -> None:
        self.beginResetModel()
        self.table, (column, way) = table, self._sorting
        order = np.argsort(table.get(_COLUMNS[column][0], []), kind="stable")
        self.order = order if way == Qt.SortOrder.AscendingOrder else order[::-1]
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting = column, order
        self.show(self.table)

    def rowCount(self, parent: _Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: _Index = _TOP) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return _COLUMNS[section][1] if is_title else None

    def data(self, index: _Index, role: int = 0) -> Any:
        row, roles = self.order[index.row()], Qt.ItemDataRole
        if role == roles.DisplayRole:
            return plain_number(round(float(self.table[_COLUMNS[index.column()][0]][row]), 3))
        if role == roles.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == roles.ForegroundRole and not self.table["counted"][row]:
            return QColor(*MARKED)
        if role == roles.ToolTipRole:
            return why_marked(self.table, row)
        return None


def why_marked(table: Columns, row: int) -> str:
    if table["counted"][row]:
        return ""
    return "It is cut by the edge." if table["at_edge"][row] else "Its phase is not reliable."


class ObjectTable(QTableView):
    chosen = Signal(int)
    """A row of the table that was shown, however it has been sorted."""

    def __init__(self) -> None:
        super().__init__()
        self._rows = _Rows()
        self.setModel(self._rows)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setSortingEnabled(True)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().lineSpacing() + 3)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.resizeColumnsToContents()
        self.selectionModel().selectionChanged.connect(self._tell)

    def show_table(self, table: Columns) -> None:
        place = self.verticalScrollBar().value()
        self._rows.show(table)
        self.verticalScrollBar().setValue(place)

    def _tell(self) -> None:
        for index in self.selectionModel().selectedRows():
            self.chosen.emit(int(self._rows.order[index.row()]))


class Histogram(QWidget):
    """Of the objects that are counted."""

    def __init__(self) -> None:
        super().__init__()
        self._table: Columns = {}
        self.column = Choice("What to show the spread of")
        for name, title in _MEASURES.items():
            self.column.addItem(title.replace("-\n", "").replace("\n", " "), name)
        self.plot = Plot(10)
        self.bars = pg.BarGraphItem(x0=[], x1=[], height=[], brush=BLUE)
        self.plot.addItem(self.bars)
        self.plot.setLabel("left", "Objects")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.addWidget(self.column)
        layout.addWidget(self.plot)
        self.column.currentIndexChanged.connect(lambda: self.show_table(self._table))

    def show_table(self, table: Columns) -> None:
        self._table, name = table, self.column.currentData()
        values = table[name][table["counted"]] if table else np.zeros(0)
        values = weighed_masses_pg(table) if table and name == "dry_mass_pg" else values
        counts, edges = np.histogram(values, min(int(2 * len(values) ** 0.5) + 1, _MOST_BINS))
        self.bars.setOpts(x0=edges[:-1], x1=edges[1:], height=counts)
        self.plot.setLabel("bottom", self.column.currentText())
