"""The window's actions, their keys, and Stop."""

from collections.abc import Callable

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QSizePolicy, QToolBar, QWidget

from unlensed.app.ui.widgets import ACCENT, button, plain_label


class ToolBar(QToolBar):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__("Tools", window)
        self.setObjectName("tools")
        self.setMovable(False)
        self.toggleViewAction().setVisible(False)  # Stop must stay on show
        self.keys: dict[str, str] = {"Esc": "Stop"}
        self._window = window
        window.addToolBar(self)

    def add(
        self, text: str, keys: str, action: Callable[[], object], *, shown: bool = True
    ) -> QAction:
        made = QAction(text, self)
        made.setShortcut(keys)
        made.setToolTip(f"{text} ({keys})" if keys else text)
        made.triggered.connect(lambda: action())
        (self if shown else self._window).addAction(made)
        if keys:
            self.keys[keys] = text.rstrip("…")
        return made

    def end_with_stop(self, stop: Callable[[], object]) -> None:
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.simulated = plain_label("SIMULATED")
        self.simulated.setToolTip(
            "These frames are made up. Choose Set up… to use your own devices."
        )
        self.simulated.setStyleSheet(
            f"background: {ACCENT}; color: black; font-weight: bold; padding: 0 10px; "
            "margin-right: 8px"
        )
        self.stop = button("STOP", "Halt the stage and any recording (Esc)", stop)
        self.stop.setStyleSheet(
            "background: #c62828; color: white; font-weight: bold; padding: 5px 28px"
        )
        self.addWidget(spacer)
        self.simulated_action = self.addWidget(self.simulated)
        self.addWidget(self.stop)
