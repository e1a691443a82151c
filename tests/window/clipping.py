"""Finds text that has too little room."""

from PySide6.QtWidgets import QAbstractButton, QComboBox, QLabel, QScrollArea, QWidget

from unlensed.app.ui.widgets.labels import OneLine


def clipped(top):
    """The texts on show in this window that are cut off, and the pages that are too wide."""
    found = []
    for widget in top.findChildren(QWidget):
        if not widget.isVisible() or widget.window() is not top or isinstance(widget, OneLine):
            continue
        if isinstance(widget, QScrollArea) and widget.horizontalScrollBar().maximum():
            found.append(f"a page with {widget.findChild(QLabel).text()}")
        elif isinstance(widget, QComboBox) and not widget.isEditable():
            if widget.fontMetrics().horizontalAdvance(widget.currentText()) > widget.width() - 22:
                found.append(widget.currentText())
        elif isinstance(widget, QLabel) and widget.wordWrap():
            if widget.text() and widget.heightForWidth(widget.width()) > widget.height():
                found.append(widget.text())
        elif isinstance(widget, QLabel | QAbstractButton) and widget.text():
            found += [widget.text()] * (widget.sizeHint().width() > widget.width())
    return found
