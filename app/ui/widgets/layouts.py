"""Rows, groups, folds and scrolling pages."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from unlensed.app.ui.widgets.controls import toggle
from unlensed.app.ui.widgets.theme import icon

_FRAME = QSize(8, 40)  # what a desktop puts around a window


def row(*widgets: QWidget, holder: QWidget | None = None) -> QWidget:
    holder = holder or QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def dialog_buttons(*buttons: QWidget) -> QWidget:
    """A row at the right."""
    holder = row(*buttons)
    layout = holder.layout()
    assert isinstance(layout, QHBoxLayout)
    layout.insertStretch(0)
    return holder


def keeping_room(widget: QWidget) -> None:
    """So that hiding it moves nothing."""
    policy = widget.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    widget.setSizePolicy(policy)


def scrolling(*widgets: QWidget, steady: bool = False) -> QScrollArea:
    """With `steady`, room is kept for the scroll bar, so that its coming moves nothing."""
    scroll, page = QScrollArea(widgetResizable=True), QWidget()
    layout = QVBoxLayout(page)
    layout.setContentsMargins(2, 2, 2, 2)
    layout.addStretch(1)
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
        handle.setObjectName("fold")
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
