"""Pictures of every mode and dialog, to look at. It names any text that is cut off.

    python -m tests.window.screenshots FOLDER [WIDTHxHEIGHT [SCALE]]

The size is the screen's, in its own pixels.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import tifffile
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QDialog, QMessageBox, QScrollArea, QToolButton

from tests.helpers import fza_profile, profile
from tests.window.clipping import clipped
from unlensed.app.bench.profile_files import own_profile_path, save_profile
from unlensed.app.ui.analysis.objects_panel import ObjectsPanel
from unlensed.app.ui.analysis.tracks_panel import TracksPanel
from unlensed.app.ui.launch import make_application
from unlensed.app.ui.widgets.layouts import Folded
from unlensed.app.ui.widgets.steps import Step
from unlensed.app.ui.window import Window

_TASK_BAR_PX = 40


class Photographer:
    def __init__(self, folder, home):
        self.folder, self.home, self.faults = folder, home, []
        cells = {"sample": "cells", "max_rate_hz": 2}
        save_profile(profile(capture={"region": "320x320"}, camera=cells), own_profile_path())
        self.window = window = Window()
        room = window.screen().availableSize()
        window.resize(room.width(), room.height() - _TASK_BAR_PX)
        window.record_panel.place.fill("folder", home / "runs")
        window.show()

    def wait(self, condition=lambda: True):
        deadline = time.monotonic() + 300
        while True:
            QTimer.singleShot(60, (loop := QEventLoop()).quit)
            loop.exec()
            if condition():
                return
            assert time.monotonic() < deadline, self.window.messages.label.text()

    def settle(self):
        viewer = self.window.viewer
        self.wait(lambda: viewer.picture and not (viewer._tickets or viewer._redraw.isActive()))

    def take(self, name, top=None):
        top = top or self.window
        self.wait()
        top.grab().save(str(self.folder / f"{name}.png"))
        room = top.screen().availableSize()
        too_large = top.width() > room.width() or top.height() > room.height() - _TASK_BAR_PX
        self.faults += [
            f"{name}: {x}" for x in clipped(top) + ["larger than the screen"] * too_large
        ]

    def take_unfolded(self, name, top=None):
        """Also with every fold open, and each page scrolled to its end."""
        self.take(name, top)
        top = top or self.window
        folds = [x for x in top.findChildren(Folded) if x.isVisible()]
        closed = [x for x in folds if not x.findChild(QToolButton).isChecked()]
        for fold in closed:
            fold.set_open(True)
        self.wait()
        bars = [x.verticalScrollBar() for x in top.findChildren(QScrollArea) if x.isVisible()]
        for bar in bars:
            bar.setValue(bar.maximum())
        if closed or any(bar.value() for bar in bars):
            self.take(f"{name}-more", top)
        for fold in closed:
            fold.set_open(False)
        for bar in bars:
            bar.setValue(0)

    def pages(self, mode, steps=Step):
        for step in steps:
            self.window.steps.go(step)
            self.take_unfolded(f"{mode}-{step.name.lower()}")

    def dialog(self, action):
        def shown():
            return [x for x in self.window.findChildren(QDialog) if x.isVisible()]

        self.wait(action.isEnabled)
        action.trigger()
        self.wait(shown)
        return shown()[0]

    def record(self):
        session, before = self.window.session, self.window.session.last_run
        self.window.record_panel.start.click()
        self.wait(lambda: session.last_run != before and not session.activity)
        if not session.live:
            self.settle()

    def connect(self, bench):
        window = self.window
        window.source.go_live()
        window.viewer.show_nothing("")
        window.session.connect_bench(bench)
        self.wait(lambda: window.viewer.picture and window.viewer.scene.passing)

    def holograms(self):
        window = self.window
        self.wait(lambda: window.viewer.picture)
        self.take("live")
        self.record()
        window.messages.hide()
        window.focus_bar.auto.click()
        self.wait(lambda: window.focus_bar.plot.curve.xData is not None)
        self.settle()
        (objects := window.findChild(ObjectsPanel)).finding.click()
        objects.region.wanted.click()
        self.wait(lambda: objects.seen)
        self.pages("stack")
        for tick in (objects.finding, objects.region.wanted):
            tick.click()
        window.reconstruction_panel.beside.setCurrentText("asm")
        self.settle()
        self.pages("compared", [Step.RECONSTRUCT])
        window.reconstruction_panel.beside.setCurrentIndex(0)

    def dialogs(self):
        tools = self.window.tools
        (menu := self.window.menus.picture_menu(self.window.panes.result)).show()
        self.take("right-click", menu)
        menu.close()
        self.window.stage_panel.home.click()
        self.take("question", question := self.window.findChild(QMessageBox))
        question.close()
        figure = self.dialog(tools.figure)
        self.wait(lambda: figure.shown)
        self.take_unfolded("figure", figure)
        figure.close()
        export = self.dialog(tools.export)
        export.format.setCurrentIndex(export.format.findData(".mp4"))
        self.take_unfolded("export", export)
        export.close()
        training = self.dialog(tools.train)
        for number in range(training.tabs.count()):
            training.tabs.setCurrentIndex(number)
            self.take_unfolded(f"train-{number + 1}", training)
        training.end()
        training.close()
        for action in (tools.guide, tools.keys, tools.about):
            self.take(f"help-{action.text().split()[0].lower()}", page := self.dialog(action))
            page.close()
        set_up = self.dialog(tools.set_up)
        set_up.bench.pages["camera"].choose("genicam")
        set_up.bench.pages["stage"].choose("grbl")
        set_up.bench.pages["light"].choose("scpi")
        for step in set_up.bench.steps:
            for name, box in set_up.bench.is_of.items():
                box.setChecked(name == step)
            set_up.go(step)
            self.take_unfolded(f"set-up-{step}", set_up)
        set_up.close()
        self.wait(lambda: self.window.session.live)

    def opened(self):
        window, run = self.window, self.window.session.last_run
        window.open_paths([run])
        self.wait(lambda: window.opened_panel.has_scene)
        self.settle()
        self.pages("run", [Step.LOOK])
        window.saving.save_into(self.home / "runs" / "result")
        self.wait(lambda: not window.work.is_writing)
        window.open_paths([self.home / "runs" / "result"])
        self.wait(lambda: "as saved" in window.panes.result.title.text())
        self.pages("result", [Step.LOOK, Step.RUNS])
        tifffile.imwrite(self.home / "frame.tif", window.viewer.scene.pixels)
        window.open_paths([self.home / "frame.tif"])
        self.wait(lambda: window.opened_panel.forms["holography"].errors)
        self.pages("files", [Step.LOOK])

    def other_benches(self):
        self.connect(profile("simulated-colour", capture={"region": "192x192"}))
        self.window.record_panel.usual.fill_all({"colour": True, "heights": 3})
        self.record()
        self.pages("colour", [Step.RECORD])
        self.connect(profile("simulated-swimmers", capture={"region": "192x192"}))
        self.window.record_panel.usual.fill_all({"heights": 1})
        self.window.record_panel.more.fill_all({"burst": 8})
        self.record()
        self.window.tools.last_run.trigger()
        self.wait(lambda: self.window.opened_panel.has_scene and not self.window.source.is_bench)
        (tracks := self.window.findChild(TracksPanel)).start.click()
        self.wait(lambda: tracks.tracked)
        self.pages("tracks", [Step.MEASURE])
        self.window.record_panel.more.fill_all({})
        self.connect(fza_profile())
        self.window.source.freeze()
        self.settle()
        self.pages("fza", list(Step)[:-1])
        for number, action in enumerate(self.window.menus.added_tools, 1):
            self.take_unfolded(f"tool-{number}", dialog := self.dialog(action))
            dialog.close()


def main(folder, size="1366x768", scale="1"):
    width, height = map(int, size.split("x"))
    with tempfile.TemporaryDirectory() as home:
        screen = Path(home, "screen.json")
        screen.write_text(json.dumps({"screens": [{"width": width, "height": height}]}))
        os.environ.update(
            UNLENSED_HOME=home,
            QT_QPA_PLATFORM=f"offscreen:configfile={screen}",
            QT_SCALE_FACTOR=scale,
        )
        Path(folder).mkdir(parents=True, exist_ok=True)
        application = make_application()
        photographer = Photographer(Path(folder), Path(home))
        try:
            photographer.holograms()
            photographer.dialogs()
            photographer.opened()
            photographer.other_benches()
        finally:
            application.closeAllWindows()
    print("\n".join(photographer.faults) or "Nothing is cut off.")
    return bool(photographer.faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
