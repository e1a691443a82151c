"""Small controls that several panels use."""

import html
import re
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPalette, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from unlensed.app.common.quantities import Quantity
from unlensed.app.ui.widgets.theme import AMBER, MUTED, RED, TEXT, icon

ACCENT = AMBER
_Widget = TypeVar("_Widget", bound=QWidget)
_BARE_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)")
_NO_VALUE = "", "optional", "required"
_LABEL_CHARACTERS = 18
_FRAME = QSize(8, 40)  # what a desktop puts around a window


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
        text = self.text().strip() or self.placeholderText()
        if self._unit and (_BARE_NUMBER.fullmatch(text) or text in _NO_VALUE):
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


class OneLine(QLabel):
    """A line that takes what width there is. If that is too little, pointing at it shows it all."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self._whole = text
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def text(self) -> str:
        return self._whole

    def setText(self, text: str) -> None:
        if (text := " ".join(text.splitlines())) != self._whole:
            self._whole = text
            self._shorten()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._shorten()

    def _shorten(self) -> None:
        whole = self._whole
        shown = self.fontMetrics().elidedText(whole, Qt.TextElideMode.ElideRight, self.width())
        super().setText(shown)
        if shown != whole or self.toolTip():
            with_tip(self, "" if shown == whole else whole)


class _Paragraph(QLabel):
    """It insists on room for all its lines, which nested layouts would not always give."""

    def __init__(self, text: str) -> None:
        super().__init__(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)

    def setText(self, text: str) -> None:
        super().setText(text)
        if self.isVisible():
            self._claim_height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._claim_height()

    def _claim_height(self) -> None:
        self.setMinimumHeight(0)  # or it would count towards the height
        self.setMinimumHeight(max(self.heightForWidth(self.width()), 0))


class Remark(QScrollArea):
    """A few lines of news or of an error. They keep their room, so that nothing else moves."""

    def __init__(self, lines: int = 3) -> None:
        super().__init__(widgetResizable=True)
        self._label = plain_label(wrap=True, selectable=True)
        self._label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._label.setMinimumWidth(1)
        self.setWidget(self._label)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 4)
        self.text = self._label.text

    def say(self, text: str, colour: str = TEXT, *, failed: bool = False) -> None:
        if (text := sentence(text) if failed else text) != self.text():
            self._label.setText(text)
            tint(self._label, RED if failed else colour)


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
    made.setText(text)
    made.setIcon(icon(icon_name))
    made.setIconSize(QSize(16, 16))
    made.setCheckable(True)
    made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return made


def with_tip(widget: _Widget, tip: str) -> _Widget:
    """As rich text, which Qt wraps, and escaped, so that any text stays text."""
    widget.setToolTip(tip and f"<p>{html.escape(tip)}</p>")
    return widget


def tint(label: QWidget, colour: str) -> None:
    """By its palette, which is far quicker to change than a style sheet."""
    palette = label.palette()
    for state in (QPalette.ColorGroup.Active, QPalette.ColorGroup.Inactive):
        palette.setColor(state, QPalette.ColorRole.WindowText, QColor(colour))
    label.setPalette(palette)


def sentence(text: str) -> str:
    """With a capital, unless it starts with a name such as `r1` or a path, and a full stop."""
    if not text:
        return ""
    text = text[0].upper() + text[1:] if text.split(" ")[0].rstrip(":,").isalpha() else text
    return text if text[-1] in ".?!…" else f"{text}."


def caption(text: str = "") -> QLabel:
    """Help in small grey type, which wraps."""
    label = _Paragraph(text)
    font = label.font()
    font.setPointSizeF(0.88 * font.pointSizeF())
    label.setFont(font)
    label.setContentsMargins(0, 0, 0, 4)
    label.setMinimumWidth(1)
    tint(label, MUTED)
    return label


def heading(text: str) -> QLabel:
    label = plain_label(text)
    font = label.font()
    font.setPointSizeF(1.3 * font.pointSizeF())
    font.setBold(True)
    label.setFont(font)
    return label


def field_label(text: str) -> QLabel:
    """All equally wide, so that the forms of a page line up."""
    label = plain_label(text, wrap=True)
    label.setFixedWidth(_LABEL_CHARACTERS * label.fontMetrics().horizontalAdvance("0"))
    return label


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


def scrolling(*widgets: QWidget, steady: bool = False) -> QScrollArea:
    """With `steady`, room is kept for the scroll bar, so that its coming moves nothing."""
    scroll, page = QScrollArea(widgetResizable=True), QWidget()
    layout = QVBoxLayout(page)
    layout.setContentsMargins(2, 2, 2, 2)
    layout.addStretch()
    scroll.setWidget(page)
    add_to(scroll, *widgets)
    scroll.setFrameShape(QScrollArea.Shape.NoFrame)
    if steady:
        scroll.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        bar = scroll.verticalScrollBar()
        bar.setEnabled(False)
        bar.rangeChanged.connect(lambda least, most: bar.setEnabled(most > least))
    return scroll


def add_to(scroll: QScrollArea, *widgets: QWidget, stretch: int = 0) -> None:
    """Below what a `scrolling` page has. Each move to a new parent styles a widget anew."""
    column = (scroll.widget() or scroll).layout()
    assert isinstance(column, QVBoxLayout)
    for widget in widgets:
        column.insertWidget(column.count() - 1, widget, stretch)


def group(title: str, *contents: QWidget) -> QGroupBox:
    layout = QVBoxLayout(box := QGroupBox(title))
    layout.setContentsMargins(8, 6, 8, 8)
    for content in contents:
        layout.addWidget(content)
    return box


class Folded(QWidget):
    """Hidden under their title until it is clicked."""

    def __init__(self, title: str, *widgets: QWidget) -> None:
        super().__init__()
        content = QWidget()
        handle = toggle(title, "chevron-right", "")
        handle.toggled.connect(content.setVisible)
        handle.toggled.connect(
            lambda on: handle.setIcon(icon("chevron-down" if on else "chevron-right"))
        )
        for parent, children in ((content, widgets), (self, (handle, content))):
            layout = QVBoxLayout(parent)
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(3)
            for child in children:
                layout.addWidget(child)
        content.hide()
        self.set_open, self.toggled = handle.setChecked, handle.toggled


def form_layout(parent: QWidget, margin: int = 8) -> QFormLayout:
    layout = QFormLayout(parent)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setVerticalSpacing(3)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return layout


def resize_within_screen(window: QWidget, width: int, height: int) -> None:
    room = window.screen().availableSize() - _FRAME
    window.resize(QSize(width, height).boundedTo(room))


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
