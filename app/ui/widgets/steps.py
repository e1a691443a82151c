"""The steps of the work, as a rail of buttons with a page for each."""

from enum import Enum

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import (
    QButtonGroup,
    QFrame,
    QHBoxLayout,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from unlensed.app.ui.widgets.layouts import add_to, scrolling
from unlensed.app.ui.widgets.theme import icon


class Step(Enum):
    SET_UP = "Set up", "tune-vertical", "Choose the camera, the stage and the optics."
    LOOK = "Look", "eye-outline", "Set the exposure, take references, move the stage and focus."
    RECORD = "Record", "record-circle-outline", "Record a stack of heights, or a time-lapse."
    RECONSTRUCT = "Reconstruct", "blur-radial", "Choose a method, or compare two."
    MEASURE = "Measure", "ruler", "Take lengths and profiles; count, weigh and track objects."
    PUBLISH = "Publish", "file-chart-outline", "Save the result, make a figure, or export it."
    RUNS = "Runs", "folder-multiple-outline", "Open an earlier run or result."

    def __init__(self, title: str, icon_name: str, purpose: str) -> None:
        self.title, self.icon_name, self.purpose = title, icon_name, purpose


class Steps(QWidget):
    """Every step is always there, and all pages are equally wide, so that nothing else moves."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._pages, self._buttons = QStackedWidget(), QButtonGroup(self)
        self._scrolls: dict[Step, QScrollArea] = {}
        rail = QFrame()
        rail.setObjectName("rail")
        buttons = QVBoxLayout(rail)
        buttons.setContentsMargins(0, 0, 0, 0)
        buttons.setSpacing(0)
        for number, step in enumerate(Step):
            if step is Step.RUNS:
                buttons.addStretch()
            buttons.addWidget(button := _rail_button(step, number))
            self._buttons.addButton(button, number)
            self._pages.addWidget(page := scrolling(steady=True))
            (page.widget() or page).setContentsMargins(6, 6, 0, 2)
            self._scrolls[step] = page
        self._pages.setMinimumWidth(47 * self.fontMetrics().horizontalAdvance("0"))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(rail)
        layout.addWidget(self._pages, 1)
        self._buttons.idToggled.connect(self._show)
        self.go(Step.LOOK)

    @property
    def current(self) -> Step:
        return list(Step)[self._pages.currentIndex()]

    def go(self, step: Step) -> None:
        self._buttons.button(list(Step).index(step)).setChecked(True)

    def add(self, step: Step, *widgets: QWidget, fills: bool = False) -> None:
        """Below what the page has. With `fills`, they take the height that is left."""
        add_to(self._scrolls[step], *widgets, stretch=100 * fills)

    def _show(self, number: int, is_chosen: bool) -> None:
        if is_chosen:
            self._pages.setCurrentIndex(number)
            self.changed.emit()


def _rail_button(step: Step, number: int) -> QToolButton:
    button = QToolButton()
    button.setText(step.title)
    button.setIcon(icon(step.icon_name))
    button.setIconSize(QSize(24, 24))
    button.setCheckable(True)
    button.setToolTip(f"{step.purpose} (Ctrl+{number + 1})")
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
    button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    font = button.font()
    font.setPointSizeF(0.9 * font.pointSizeF())
    button.setFont(font)
    return button
