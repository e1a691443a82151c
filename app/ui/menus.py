"""Where the actions stand: the menu bar, the tool bar, and the menu on a picture."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPoint, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from unlensed.app.ui.model.levels import RAW
from unlensed.app.ui.model.recent import entry_name
from unlensed.app.ui.view.panes import Pane
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.labels import plain_label, with_tip
from unlensed.app.ui.widgets.theme import ACCENT, icon

if TYPE_CHECKING:
    from unlensed.app.ui.window import Window

_Items = list[QAction | QMenu | None]


class Menus(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window, do = window, window.tools
        self.recent = QMenu("Open recent", window)
        self.recent.aboutToShow.connect(self._list_recent)
        opening: _Items = [do.open_images, do.open_run, do.last_run, self.recent]
        zooming: _Items = [do.fit, do.actual, do.zoom_in, do.zoom_out, do.one_pane]
        menus: dict[str, _Items] = {
            "&File": [*opening, None, do.save, do.figure, do.export, None, do.quit],
            "&Edit": [do.copy, do.copy_notes],
            "&View": [*zooming, None, do.earlier, do.later, None, *do.steps],
            "&Bench": [do.set_up, do.connection, None, do.live, do.focus, do.record, do.stop],
            "&Tools": [do.train, None, do.shortcut],
            "&Help": [do.guide, do.keys, None, do.log, do.about],
        }
        made = {title: window.menuBar().addMenu(title) for title in menus}
        for title, items in menus.items():
            _fill(made[title], items)
        self._tools, self.added_tools = made["&Tools"], list[QAction]()
        self._make_tool_bar()
        for pane in (window.panes.camera, window.panes.result):
            pane.canvas.menu_asked.connect(partial(self._pop_up, pane))

    def add_tool(self, text: str, icon_name: str, act: Callable[[], object]) -> QAction:
        action = self._window.tools.add(text, icon_name, act)
        self._tools.insertAction(self._tools.actions()[-2], action)
        self.added_tools.append(action)
        return action

    def picture_menu(self, pane: Pane) -> QMenu:
        window, do = self._window, self._window.tools
        menu = QMenu(window)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        reading = window.status.pointer.text()
        copy = menu.addAction(icon("content-copy"), "Copy picture", partial(do.copy_picture, pane))
        copy.setEnabled(bool(pane.layer))
        value = menu.addAction(
            "Copy place and value", lambda: QApplication.clipboard().setText(reading)
        )
        value.setEnabled(bool(reading))
        _fill(menu, [None, do.fit, do.actual, do.one_pane, None])
        is_raw = pane is window.panes.camera and window.viewer.model.beside is None
        lock = menu.addAction("Lock levels")
        lock.setCheckable(True)
        lock.setChecked(
            RAW in window.viewer.model.levels.locked
            if is_raw
            else window.display_bar.lock.isChecked()
        )
        lock.toggled.connect(self._lock_raw_levels if is_raw else window.display_bar.lock_levels)
        _fill(menu, [None, do.save, do.figure, do.export])
        return menu

    def _pop_up(self, pane: Pane, place: QPoint) -> None:
        self.picture_menu(pane).popup(place)

    def _lock_raw_levels(self, on: bool) -> None:
        viewer = self._window.viewer
        if on and (layer := viewer.panes.camera.layer):
            viewer.model.levels.lock(RAW, layer.levels)
        else:
            viewer.model.levels.unlock(RAW)
        viewer.repaint()

    def _list_recent(self) -> None:
        self.recent.clear()
        for paths in self._window.recent.entries:
            name = entry_name(paths).replace("&", "&&")
            self.recent.addAction(name, partial(self._window.open_paths, paths))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _make_tool_bar(self) -> None:
        window, do = self._window, self._window.tools
        bar = QToolBar("Tools", window, movable=False)
        bar.setIconSize(QSize(20, 20))
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.toggleViewAction().setVisible(False)  # Stop must stay on show
        short = {do.open_images: "Open files", do.open_run: "Open run", do.copy: "Copy"}
        for action, text in (short | {do.save: "Save", do.figure: "Figure"}).items():
            action.setIconText(text)
        items: _Items = [do.open_images, do.open_run, None, do.live, do.record, None, do.fit]
        _fill(bar, [*items, do.copy, None, do.save, do.figure, do.export])
        if overflow := bar.findChild(QToolButton, "qt_toolbar_ext_button"):
            overflow.setIcon(icon("chevron-double-right"))  # its own is black
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        tip = "These frames are made up. Set up the bench to use your own devices."
        badge = with_tip(plain_label("SIMULATED"), tip)
        badge.setStyleSheet(
            f"QLabel {{ color: {ACCENT}; border: 1px solid {ACCENT}; border-radius: 4px; "
            "font-weight: bold; padding: 0 8px; margin: 2px 8px }"
        )
        self.stop = button("STOP", "Halt the stage and any recording (Esc)", window.session.stop)
        self.stop.setStyleSheet(
            "QPushButton { background: #c62828; border: none; color: white; font-weight: bold; "
            "padding: 6px 28px }"
        )
        # A bar of its own, so that a narrow window folds away the other buttons, never this one.
        urgent = QToolBar("Stop", window, movable=False)
        urgent.toggleViewAction().setVisible(False)
        urgent.addWidget(spacer)
        self.simulated = urgent.addWidget(badge)
        urgent.addWidget(self.stop)
        urgent.setMinimumWidth(badge.sizeHint().width() + self.stop.sizeHint().width() + 24)
        for each in (bar, urgent):
            window.addToolBar(each)


def _fill(holder: QMenu | QToolBar, items: _Items) -> None:
    for item in items:
        if item is None:
            holder.addSeparator()
        else:
            holder.addAction(item.menuAction() if isinstance(item, QMenu) else item)
