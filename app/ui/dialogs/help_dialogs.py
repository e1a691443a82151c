"""The pages of the Help menu."""

import html
from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLabel, QVBoxLayout, QWidget

from unlensed.app.common.folders import config_folder
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.steps import Step
from unlensed.reconstruction.version import software_version

_FIRST_STEPS = (
    "To try it with no hardware, choose a simulated bench under <b>Set up</b>, and press "
    "<b>Record</b>. The twin-free picture then appears by itself. Scroll to zoom, drag to pan, and "
    "right-click a picture to copy it."
)


class HelpPage(QDialog):
    def __init__(self, parent: QWidget, title: str, text: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.text = QLabel(text, wordWrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setMinimumWidth(70 * self.fontMetrics().horizontalAdvance("0"))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(16, 16, 16, 12)
        layout.addWidget(self.text)
        layout.addWidget(button("Close", "", self.reject), alignment=Qt.AlignmentFlag.AlignRight)
        self.show()


def show_guide(parent: QWidget) -> HelpPage:
    steps = _table([(step.title, step.purpose)] for step in Step)
    return HelpPage(parent, "Getting started", f"{steps}<p>{_FIRST_STEPS}</p>")


def show_keys(parent: QWidget, keys: list[tuple[str, str]]) -> HelpPage:
    half = (len(keys) + 1) // 2
    return HelpPage(parent, "Keys", _table(keys[row::half] for row in range(half)))


def show_about(parent: QWidget) -> HelpPage:
    return HelpPage(
        parent,
        "About Unlensed",
        f"<h2>Unlensed {html.escape(software_version())}</h2>"
        "<p>Acquisition, reconstruction and measurement for lensless-imaging benches.</p>"
        f"<p>Your bench's profile and the log are in {html.escape(str(config_folder()))}.</p>",
    )


def _table(rows: Iterable[list[tuple[str, str]]]) -> str:
    def cells(row: list[tuple[str, str]]) -> str:
        return "".join(f"<td><b>{html.escape(a)}</b></td><td>{html.escape(b)}</td>" for a, b in row)

    return f"<table cellpadding=4>{''.join(f'<tr>{cells(row)}</tr>' for row in rows)}</table>"
