"""Entries, choices and buttons that several panels use."""

import re
from collections.abc import Callable

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QSlider,
    QSpinBox,
    QToolButton,
    QWidget,
)

from unlensed.app.common.quantities import Quantity
from unlensed.app.ui.widgets.labels import with_tip
from unlensed.app.ui.widgets.theme import MUTED, icon

_BARE_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)")


class Entry(QLineEdit):
    """Text that takes effect when the user has finished typing it.

    With a `unit`, that stands at its end, and a bare number is taken in it.
    """

    entered = Signal(str)

    def __init__(self, text: str = "", tip: str = "", unit: str = "") -> None:
        super().__init__(text)
        with_tip(self, tip)
        self._unit = unit
        self.editingFinished.connect(self._finish)

    def text_with_unit(self) -> str:
        text = self.text().strip()
        return f"{text} {self._unit}" if self._unit and _BARE_NUMBER.fullmatch(text) else text

    def show_text(self, text: str) -> None:
        """Unless the user is in the middle of typing."""
        if not self.isModified() and text != self.text():
            self.setText(text)
            if not self.hasFocus():
                self.setCursorPosition(0)  # so that a long number loses its end, not its sign

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        text = self.text().strip()
        is_open = not (text or any(map(str.isdigit, self.placeholderText())))
        if self._unit and (is_open or _BARE_NUMBER.fullmatch(text or self.placeholderText())):
            with QPainter(self) as painter:
                painter.setPen(QColor(MUTED))
                right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                painter.drawText(self.rect().adjusted(0, 0, -6, 0), right, self._unit)

    def _finish(self) -> None:
        if self.isModified():
            self.setText(self.text_with_unit())
            self.entered.emit(self.text())


class QuantityEntry(Entry):
    chosen = Signal(float)
    refused = Signal(str)

    def __init__(
        self, quantity: Quantity, tip: str, value: float | None = None, unit: str = ""
    ) -> None:
        super().__init__(tip=f"{tip}, such as {quantity.example}", unit=unit)
        self._quantity = quantity
        self.show_value(value)
        self.entered.connect(self._parse)

    def value(self) -> float:
        """Raises `ValueError` if it is not one."""
        return self._quantity.parse(self.text_with_unit())

    def show_value(self, value: float | None) -> None:
        self.show_text("" if value is None else self._quantity.format(value, 6))

    def _parse(self) -> None:
        try:
            self.chosen.emit(self.value())
        except ValueError as error:
            self.refused.emit(str(error))


class Choice(QComboBox):
    """A list whose longest item does not set its width, and which scrolling a page leaves alone."""

    def __init__(self, tip: str = "", characters: int = 6) -> None:
        super().__init__()
        with_tip(self, tip)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumContentsLength(characters)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()


class Scrubber(QWidget):
    """A number from 1, by slider or by typing."""

    valueChanged = Signal()

    def __init__(self, tip: str) -> None:
        super().__init__()
        with_tip(self, tip)
        self._slider = QSlider(Qt.Orientation.Horizontal)
        self._box = QSpinBox(minimum=1)
        self._slider.setMinimum(1)
        self._slider.valueChanged.connect(self._box.setValue)
        self._box.valueChanged.connect(self._slider.setValue)
        self._box.valueChanged.connect(lambda: self.valueChanged.emit())
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._slider, 1)
        layout.addWidget(self._box)
        self.value = self._box.value
        self.setValue = self._box.setValue
        self.maximum = self._box.maximum

    def setMaximum(self, most: int) -> None:
        self._slider.setMaximum(most)
        self._box.setMaximum(most)
        self._box.setSuffix(f" of {most}")


def button(
    text: str, tip: str, action: Callable[[], object], *, icon_name: str = "", primary: bool = False
) -> QPushButton:
    made = with_tip(QPushButton(text), tip)
    made.setAutoDefault(False)
    made.setProperty("primary", primary)
    if icon_name:
        made.setIcon(icon(icon_name))
    made.clicked.connect(lambda: action())
    return made


def toggle(text: str, icon_name: str, tip: str) -> QToolButton:
    made = with_tip(QToolButton(autoRaise=True), tip)
    made.setObjectName("toggle")
    made.setText(text)
    made.setIcon(icon(icon_name))
    made.setIconSize(QSize(16, 16))
    made.setCheckable(True)
    made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return made


def confirm(parent: QWidget, question: str, answered: Callable[[bool], object]) -> QMessageBox:
    """Not modal, so that Stop stays in reach."""
    buttons = QMessageBox.StandardButton
    box = QMessageBox(
        QMessageBox.Icon.Question, "Unlensed", question, buttons.Ok | buttons.Cancel, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setModal(False)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.finished.connect(lambda code: answered(code == buttons.Ok))
    box.show()
    return box
