"""The window's colours and icons."""

from functools import cache
from importlib.resources import files

import qtawesome
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

TEXT, MUTED, DISABLED = "#e4e6ea", "#a0a5ad", "#6c7078"
BLUE, AMBER, RED, GREEN = "#6cb4ff", "#ffb84d", "#ff8a80", "#8fd19e"
ACCENT = AMBER
BACKGROUND, CARD, FIELD, LINE = "#222428", "#2c2f34", "#191b1e", "#41454c"
ICON_FILE = str(files("unlensed.resources") / "icon.svg")
_ICON_PX = 72  # sharp in the rail of steps at 300 %
_PRIMARY = "#2f6fb5"
_STYLE = f"""
QGroupBox {{ background: {CARD}; border-radius: 6px; padding-top: 22px; font-weight: bold }}
QGroupBox::title {{ subcontrol-origin: padding; left: 8px; top: 6px }}
QPushButton {{
    background: #3b3f46; border: 1px solid #4c5159; border-radius: 4px; padding: 3px 9px
}}
QPushButton:hover {{ background: #474c54 }}
QPushButton:focus {{ border-color: {BLUE} }}
QPushButton:pressed, QPushButton:checked {{ background: #27517f }}
QPushButton[primary="true"] {{ background: {_PRIMARY}; border-color: {_PRIMARY}; color: white }}
QPushButton[primary="true"]:hover {{ background: #3b80cb }}
QPushButton:disabled {{ background: #30333a; border-color: #393c43; color: {DISABLED} }}
QCheckBox::indicator:unchecked {{ border: 1px solid #8c8f94; border-radius: 2px }}
QToolBar {{ border: none; border-bottom: 1px solid {LINE}; spacing: 2px; padding: 2px 4px }}
QStatusBar {{ border-top: 1px solid {LINE} }}
QStatusBar::item {{ border: none }}
QScrollBar:vertical {{ background: transparent; width: 9px }}
QScrollBar:horizontal {{ background: transparent; height: 9px }}
QScrollBar::handle {{ background: #555a63; border-radius: 3px; margin: 1px }}
QScrollBar::handle:vertical {{ min-height: 24px }}
QScrollBar::handle:horizontal {{ min-width: 24px }}
QScrollBar::handle:disabled {{ background: transparent }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0 }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent }}
QTabWidget::pane {{ border: none; border-top: 1px solid {LINE} }}
#toggle, #fold {{ border: 1px solid transparent; border-radius: 4px; padding: 2px }}
#toggle:hover, #fold:hover {{ background: #474c54 }}
#toggle:focus, #fold:focus {{ border-color: {BLUE} }}
#toggle:checked:enabled {{ background: #27517f }}
QToolTip {{ background: {FIELD}; color: {TEXT}; border: 1px solid {LINE}; padding: 4px }}
#steps {{ background: transparent; border: none; outline: none }}
#steps::item {{ padding: 6px 8px; border-radius: 4px }}
#steps::item:selected {{ background: {_PRIMARY}; color: white }}
#rail {{ background: {FIELD} }}
#rail QToolButton {{
    border: none; border-left: 3px solid transparent; padding: 4px 1px; color: {MUTED}
}}
#rail QToolButton:hover, #rail QToolButton:focus {{ color: {TEXT} }}
#rail QToolButton:checked {{ background: {BACKGROUND}; border-left-color: {BLUE}; color: {TEXT} }}
"""


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    application.styleHints().setColorScheme(Qt.ColorScheme.Dark)
    palette = QPalette(QColor("#3b3f46"), QColor(BACKGROUND))  # not every desktop heeds the scheme
    role = QPalette.ColorRole
    palette.setColor(role.Base, QColor(FIELD))
    palette.setColor(role.PlaceholderText, QColor("#868a92"))
    palette.setColor(role.Highlight, QColor(_PRIMARY))
    for text in (role.Text, role.ButtonText, role.WindowText):
        palette.setColor(text, QColor(TEXT))
        palette.setColor(QPalette.ColorGroup.Disabled, text, QColor(DISABLED))
    application.setPalette(palette)
    application.setStyleSheet(_STYLE)
    application.setWindowIcon(QIcon(ICON_FILE))


@cache
def icon(name: str, colour: str = TEXT) -> QIcon:
    """By its name in Material Design Icons. As pixels, or each repaint would run Python code."""
    drawn = qtawesome.icon(name if "." in name else f"mdi6.{name}", color=colour)
    return QIcon(drawn.pixmap(_ICON_PX, _ICON_PX))
