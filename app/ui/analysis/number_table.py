"""A sortable table of numbers, which costs only what is in sight of it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableView

from unlensed.app.analysis.overlay import MARKED
from unlensed.reconstruction.analysis.objects import Columns

Headings = Mapping[str, tuple[str, int]]
"""For each column on show, by its name: its title, and how many decimals it has."""
WhyMarked = Callable[[Columns, int], str]
_Index = QModelIndex | QPersistentModelIndex
_TOP = QModelIndex()
# Qt asks for seven roles of every cell that it paints, so these are looked up once.
_TEXT, _ALIGNMENT = Qt.ItemDataRole.DisplayRole.value, Qt.ItemDataRole.TextAlignmentRole.value
_COLOUR, _TIP = Qt.ItemDataRole.ForegroundRole.value, Qt.ItemDataRole.ToolTipRole.value
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class _Rows(QAbstractTableModel):
    def __init__(self, headings: Headings, why_marked: WhyMarked) -> None:
        super().__init__()
        self.headings, self._why_marked = [*headings.items()], why_marked
        self.table: Columns = {}
        self.order = np.zeros(0, int)
        self._sorting = 0, Qt.SortOrder.AscendingOrder

    def show(self, table: Columns) -> None:
        self.beginResetModel()
        self.table, (column, way) = table, self._sorting
        order = np.argsort(table.get(self.headings[column][0], []), kind="stable")
        self.order = order if way == Qt.SortOrder.AscendingOrder else order[::-1]
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting = column, order
        self.show(self.table)

    def rowCount(self, parent: _Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: _Index = _TOP) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_title = role == _TEXT and orientation == Qt.Orientation.Horizontal
        return self.headings[section][1][0] if is_title else None

    def data(self, index: _Index, role: int = 0) -> Any:
        if role == _TEXT:
            name, (_, decimals) = self.headings[index.column()]
            value = self.table[name][self.order[index.row()]]
            return f"{value:z.{decimals}f}" if np.isfinite(value) else "–"
        if role in (_COLOUR, _TIP) and (
            why := self._why_marked(self.table, self.order[index.row()])
        ):
            return why if role == _TIP else QColor(*MARKED)
        return _RIGHT if role == _ALIGNMENT else None


class NumberTable(QTableView):
    chosen = Signal(int)
    """A row of the table that was shown, however it has been sorted."""

    def __init__(self, headings: Headings, why_marked: WhyMarked = lambda table, row: "") -> None:
        super().__init__()
        self._rows = _Rows(headings, why_marked)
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

    def show_table(self, table: Columns, headings: Headings | None = None) -> None:
        """Any new headings must be as many as the old."""
        place = self.verticalScrollBar().value()
        if headings:
            self._rows.headings = [*headings.items()]
        self._rows.show(table)
        self.verticalScrollBar().setValue(place)

    def _tell(self) -> None:
        for index in self.selectionModel().selectedRows():
            self.chosen.emit(int(self._rows.order[index.row()]))
