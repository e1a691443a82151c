"""News and errors, where they block nothing."""

import logging

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QToolButton, QWidget

from unlensed.app.ui.widgets.labels import plain_label
from unlensed.app.ui.widgets.theme import icon

_NEWS_MS = 12_000
_log = logging.getLogger(__name__)


class MessageBar(QFrame):
    """It lies over the images, as resizing them would start their reconstruction anew."""

    def __init__(self, under: QWidget) -> None:
        super().__init__(under)
        self._under, self._is_error = under, False
        self.label = plain_label(wrap=True, selectable=True)
        close = QToolButton(autoRaise=True)
        close.setIcon(icon("close"))
        close.setToolTip("Close")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 2, 2, 2)
        layout.addWidget(self.label, 1)
        layout.addWidget(close)
        close.clicked.connect(self.hide)
        self._timer = QTimer(self, singleShot=True, interval=_NEWS_MS)
        self._timer.timeout.connect(self.hide)
        under.installEventFilter(self)
        self.hide()

    def show_news(self, text: str) -> None:
        _log.info("%s", text)
        self._show(text, "#24553a")
        self._timer.start()

    def show_error(self, text: str, *, mended: bool = False) -> None:
        """It stays until the user does something else or, if it is `mended`, as long as news."""
        _log.warning("%s", text)
        first = text.split(" ")[0]
        self._show(text[0].upper() + text[1:] if first.isalpha() else text, "#7a2a24")
        self._is_error = True
        (self._timer.start if mended else self._timer.stop)()

    def clear_error(self) -> None:
        """As the user tries again, or goes on to something else."""
        if self._is_error:
            self.clear()

    def clear(self) -> None:
        """News too, as other frames come on show."""
        self._is_error = False
        self.label.clear()
        self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def _show(self, text: str, colour: str) -> None:
        self._is_error = False
        self.label.setText(text)
        self.setStyleSheet(f"background: {colour}; color: white")
        self._place()
        self.show()
        self.raise_()

    def _place(self) -> None:
        width = self._under.width()
        self.setGeometry(
            0,
            self.fontMetrics().height() + 4,
            width,
            max(self.heightForWidth(width), self.minimumSizeHint().height()),
        )
