"""News and errors, where they block nothing."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QToolButton

from unlensed.app.ui.widgets import plain_label


class MessageBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.label, close = plain_label(wrap=True), QToolButton(autoRaise=True)
        close.setText("✕")
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setMinimumWidth(1)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 2, 2, 2)
        layout.addWidget(self.label, 1)
        layout.addWidget(close)
        close.clicked.connect(self.hide)
        self.hide()

    def show_news(self, text: str) -> None:
        self._show(text, "#24553a")

    def show_error(self, text: str) -> None:
        first = text.split(" ")[0]
        self._show(text[0].upper() + text[1:] if first.isalpha() else text, "#7a2a24")

    def _show(self, text: str, colour: str) -> None:
        self.label.setText(text)
        self.setStyleSheet(f"background: {colour}; color: white")
        self.show()
