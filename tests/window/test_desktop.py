"""Levels, menus and the clipboard; and that nothing on show is stale, or jumps."""

import configparser
import sys

import numpy as np
import pytest
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from tests.app.benches import recorded
from tests.helpers import profile
from tests.window.clipping import clipped
from unlensed.app.bench.bench import Bench
from unlensed.app.ui.dialogs.export_dialog import ExportDialog
from unlensed.app.ui.dialogs.figure_dialog import FigureDialog
from unlensed.app.ui.widgets.shortcut import installed_command, make_shortcut
from unlensed.app.ui.widgets.steps import Step


def test_levels_reach_both_panes_and_exports_and_nothing_is_stale(user):
    for name, sample in (("first", "usaf"), ("second", "cells")):
        with Bench(profile(camera={"sample": sample})) as bench:
            recorded(bench, user.folder / name, heights=1)
    window = user.open(capture={"region": "128x96"})
    window.resize(1366, 700)
    panes, bar, ruler = window.panes, window.display_bar, window.ruler_panel
    window.open_paths([user.folder / "absent"])
    user.wait_for_message("absent")
    place = panes.geometry()
    window.open_paths([user.folder / "first"])
    user.wait(lambda: user.title == "first")
    user.settled_picture()
    assert not window.messages.isVisible()

    window.reconstruction_panel.beside.setCurrentText("asm")
    user.type(bar.black, "0,25")
    user.type(bar.white, "2")
    user.wait(lambda: window.viewer.picture.beside)
    assert panes.camera.layer.levels == panes.result.layer.levels == (0.25, 2)
    user.click(bar.share)
    assert panes.camera.layer.levels == window.viewer.picture.beside.levels != (0.25, 2)
    user.type(bar.white, "0.1")
    user.wait_for_message("must be below")
    window.viewer.zoom(2)
    picture = user.next_picture()
    assert (panes.result.layer.levels, bar.lock.isChecked()) == ((0.25, 2), True)

    export = user.dialog(window.tools.export, ExportDialog)
    export.format.setCurrentIndex(export.format.findData(".mp4"))
    assert export.form.value().spans == [(0.25, 2)]
    export.close()
    figure = user.dialog(window.tools.figure, FigureDialog)
    user.wait(lambda: figure.shown)
    assert figure.shown.levels == [(0.25, 2)]
    assert figure.settings().crop.width == pytest.approx(picture.values.shape[1], abs=2)
    user.type(figure.form.editors["width"], "5")
    user.wait(lambda: "20 mm" in figure.form.errors.get("width", ""))
    assert (figure.save.isEnabled(), clipped(figure)) == (False, [])
    figure.close()

    menu = window.menus.picture_menu(panes.result)
    next(action for action in menu.actions() if action.text() == "Copy picture").trigger()
    assert QApplication.clipboard().image().size() == panes.result.canvas.viewport().size()
    QApplication.clipboard().clear()

    ruler.profile.set_open(True)
    for step in Step:
        window.steps.go(step)
        user.qtbot.wait(20)
        assert (panes.geometry(), clipped(window)) == (place, [])
    window.steps.go(Step.MEASURE)
    user.wait(lambda: ruler.plot.curve.yData is not None)
    old_curve, at_opening = ruler.plot.curve.yData, []
    window.opened_panel.opening.connect(
        lambda: at_opening.extend([panes.result.layer, ruler.plot.curve.yData, window.notes.text()])
    )
    window.open_paths([user.folder / "second"])
    user.wait(lambda: user.title == "second")
    user.settled_picture()
    assert at_opening == [None, None, ""]
    assert not np.array_equal(ruler.plot.curve.yData, old_curve)

    window.menus.recent.aboutToShow.emit()
    newest, earlier = window.menus.recent.actions()
    assert newest.text().startswith("second")
    earlier.trigger()
    user.wait(lambda: user.title == "first")


@pytest.mark.skipif(sys.platform != "linux", reason="a desktop entry is Linux's")
def test_a_shortcut_starts_this_installation_and_replaces_nothing(qapp, tmp_path):
    (entry := configparser.ConfigParser()).read(make_shortcut(tmp_path))
    assert entry["Desktop Entry"]["Exec"] == f'"{sys.executable}" -m unlensed.app'
    assert not QIcon(entry["Desktop Entry"]["Icon"]).pixmap(32, 32).isNull()
    with pytest.raises(FileExistsError):
        make_shortcut(tmp_path)


def test_a_windows_shortcut_goes_to_the_command_that_pip_recorded(tmp_path, monkeypatch):
    (info := tmp_path / "site-packages" / "unlensed-9.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: unlensed\nVersion: 9\n")
    (info / "RECORD").write_text("../Scripts/unlensed.exe,,\nunlensed/api.py,,\n")
    monkeypatch.syspath_prepend(info.parent)
    with pytest.raises(FileNotFoundError, match="install the program with pip"):
        installed_command()
    (command := tmp_path / "Scripts" / "unlensed.exe").parent.mkdir()
    command.touch()
    assert installed_command() == command.resolve()
