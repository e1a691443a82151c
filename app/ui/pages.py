"""Which panel stands on the page of which step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton

from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.labels import caption
from unlensed.app.ui.widgets.layouts import group, row
from unlensed.app.ui.widgets.steps import Step

if TYPE_CHECKING:
    from unlensed.app.ui.window import Window

_FIGURE = "Choose its panels, part, levels, colours and size, with a preview."
_EXPORT = "For Fiji, napari, MATLAB or NumPy; also movies, line profiles and the raw frames."


def fill_pages(window: Window) -> None:
    add, do = window.steps.add, window.tools
    window.bench_panel.add_buttons(row(_button(do.set_up, primary=True), _button(do.connection)))
    add(Step.SET_UP, window.bench_panel, window.plates_panel)
    add(Step.LOOK, window.opened_panel, window.camera_panel, window.stage_panel)
    add(Step.LOOK, window.focus_bar.panel)
    add(Step.RECORD, window.record_panel, _button(do.last_run))
    add(Step.RECONSTRUCT, window.reconstruction_panel, _button(do.train))
    add(Step.MEASURE, window.ruler_panel)
    add(Step.PUBLISH, group("Figure", _button(do.figure, primary=True), caption(_FIGURE)))
    add(Step.PUBLISH, window.saving, group("Other formats", _button(do.export), caption(_EXPORT)))
    add(Step.RUNS, window.browser, fills=True)


def _button(action: QAction, *, primary: bool = False) -> QPushButton:
    made = button("", "", action.trigger, primary=primary)
    made.setIcon(action.icon())

    def follow() -> None:
        made.setText(action.text())
        made.setEnabled(action.isEnabled())

    action.changed.connect(follow)
    follow()
    return made
