"""Text to read: labels, captions, remarks and tips."""

import html
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette, QResizeEvent
from PySide6.QtWidgets import (
    QLabel,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from unlensed.app.ui.widgets.theme import MUTED, RED, TEXT

_Widget = TypeVar("_Widget", bound=QWidget)
_LABEL_CHARACTERS, _SHORT_LABEL_CHARACTERS = 18, 10


class OneLine(QLabel):
    """A line that takes what width there is. If that is too little, pointing at it shows it all."""

    def __init__(self) -> None:
        super().__init__()
        self._whole = ""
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


def field_label(text: str, characters: int = _LABEL_CHARACTERS) -> QLabel:
    """All equally wide, so that the forms of a page line up."""
    label = plain_label(text, wrap=True)
    label.setFixedWidth(characters * label.fontMetrics().horizontalAdvance("0"))
    return label


def short_label(text: str) -> QLabel:
    """A `field_label` that leaves room for several controls beside it."""
    return field_label(text, _SHORT_LABEL_CHARACTERS)


def plain_label(text: str = "", *, wrap: bool = False, selectable: bool = False) -> QLabel:
    """Shows any text as it is, even one that looks like HTML."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    if selectable:
        label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label
