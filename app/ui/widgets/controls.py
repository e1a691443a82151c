"""Small controls that several panels use."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSlider,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from unlensed.app.common.quantities import Quantity

ACCENT = "#ffb84d"
_Widget = TypeVar("_Widget", bound=QWidget)


class Entry(QLineEdit):
    """Text that takes effect when the user has finished typing it."""

    entered = Signal(str)

    def __init__(self, text: str = "", tip: str = "") -> None:
        super().__init__(text)
        self.setToolTip(tip)
        self.editingFinished.connect(self._finish)

    def show_text(self, text: str) -> None:
        """Unless the user is in the middle of typing."""
        if not self.isModified() and text != self.text():
            self.setText(text)

    def _finish(self) -> None:
        if self.isModified():
            self.setModified(False)
            self.entered.emit(self.text())


class QuantityEntry(Entry):
    chosen = Signal(float)
    refused = Signal(str)

    def __init__(self, quantity: Quantity, tip: str, value: float | None = None) -> None:
        super().__init__(tip=f"{tip}, such as {quantity.example}")
        self._quantity = quantity
        self.show_value(value)
        self.entered.connect(self._parse)

    def value(self) -> float:
        """Raises `ValueError` if it is not one."""
        return self._quantity.parse(self.text())

    def show_value(self, value: float | None) -> None:
        self.show_text("" if value is None else self._quantity.format(value, 6))

    def _parse(self) -> None:
        try:
            self.chosen.emit(self.value())
        except ValueError as error:
            self.refused.emit(str(error))


class Scrubber(QWidget):
    """A number from 1, by slider or by typing."""

    valueChanged = Signal()

    def __init__(self, tip: str) -> None:
        super().__init__()
        self.setToolTip(tip)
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


def button(text: str, tip: str, action: Callable[[], object]) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tip)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: action())
    return made


def with_tip(widget: _Widget, tip: str) -> _Widget:
    widget.setToolTip(tip)
    return widget


def plain_label(text: str = "", *, wrap: bool = False, selectable: bool = False) -> QLabel:
    """Shows any text as it is, even one that looks like HTML."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    if selectable:
        label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def row(*widgets: QWidget, holder: QWidget | None = None) -> QWidget:
    holder = holder or QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def scrolling(*widgets: QWidget) -> QScrollArea:
    scroll, page = QScrollArea(widgetResizable=True), QWidget()
    layout = QVBoxLayout(page)
    layout.setContentsMargins(2, 2, 2, 2)
    for widget in widgets:
        layout.addWidget(widget)
    layout.addStretch()
    scroll.setWidget(page)
    scroll.setFrameShape(QScrollArea.Shape.NoFrame)
    return scroll


def group(title: str, *contents: QWidget) -> QGroupBox:
    layout = QVBoxLayout(box := QGroupBox(title))
    layout.setContentsMargins(6, 6, 6, 6)
    for content in contents:
        layout.addWidget(content)
    return box


class Folded(QWidget):
    """Hidden under their title until it is clicked."""

    def __init__(self, title: str, *widgets: QWidget) -> None:
        super().__init__()
        content = QWidget()
        toggle = QToolButton(autoRaise=True, arrowType=Qt.ArrowType.RightArrow)
        toggle.setText(title)
        toggle.setCheckable(True)
        toggle.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        toggle.toggled.connect(content.setVisible)
        toggle.toggled.connect(
            lambda on: toggle.setArrowType(
                Qt.ArrowType.DownArrow if on else Qt.ArrowType.RightArrow
            )
        )
        for parent, children in ((content, widgets), (self, (toggle, content))):
            layout = QVBoxLayout(parent)
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(3)
            for child in children:
                layout.addWidget(child)
        content.hide()
        self.set_open, self.toggled = toggle.setChecked, toggle.toggled


def form_layout(parent: QWidget, margin: int = 6) -> QFormLayout:
    layout = QFormLayout(parent)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setVerticalSpacing(3)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return layout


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
