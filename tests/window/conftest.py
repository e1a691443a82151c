import gc

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtWidgets import QComboBox, QFileDialog, QMessageBox, QSpinBox

from tests.helpers import profile
from unlensed.app.bench.profile_files import own_profile_path, save_profile
from unlensed.app.ui.window import Window


class User:
    """Works the window with the mouse and the keyboard."""

    def __init__(self, qtbot, folder):
        self.qtbot, self.folder, self.window = qtbot, folder, None

    def open(self, bench=None, *, again=False, **tables):
        if bench is None and not again:
            tables = {"capture": {"region": "384x384"}, "camera": {"max_rate_hz": 15}} | tables
            save_profile(tables.get("whole") or profile(**tables), own_profile_path())
        self.window = Window(bench)
        self.window.show()
        self.type(self.window.record_panel.place.editors["folder"], str(self.folder))
        self.wait(lambda: self.window.viewer.scene)
        return self.window

    @property
    def title(self):
        """That of the frames on show, if there are any."""
        return self.window.viewer.scene and self.window.viewer.scene.title

    def click(self, button):
        assert button.isEnabled()
        button.click()

    def type(self, entry, text):
        entry = entry.lineEdit() if isinstance(entry, QSpinBox | QComboBox) else entry
        entry.selectAll()
        self.qtbot.keyClick(entry, Qt.Key.Key_Delete)
        entry.insert(text)
        self.qtbot.keyClick(entry, Qt.Key.Key_Return)

    def wait(self, condition):
        try:
            self.qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)
        except self.qtbot.TimeoutError:
            labels = self.window.messages.label, self.window.notes
            labels += self.window.panes.result.title, self.window.status.rates
            pytest.fail(f"timed out; the window says {[label.text() for label in labels]}")

    def wait_for_message(self, text):
        self.wait(lambda: text in self.window.messages.label.text())

    def next_picture(self, condition=lambda picture: True):
        viewer = self.window.viewer
        count = viewer.result_rate.total
        self.wait(lambda: viewer.result_rate.total > count and condition(viewer.picture))
        return viewer.picture

    def settled_picture(self):
        """Once nothing is left to do."""
        viewer = self.window.viewer
        self.wait(lambda: viewer.picture and not (viewer._tickets or viewer._redraw.isActive()))
        return viewer.picture

    def answer(self, button=QMessageBox.StandardButton.Ok):
        def shown():
            return [box for box in self.window.findChildren(QMessageBox) if box.isVisible()]

        self.wait(shown)
        (box,) = shown()
        text = box.text()
        box.button(button).click()
        return text

    def dialog(self, action, kind):
        """The one that an action opens."""

        def shown():
            return [each for each in self.window.findChildren(kind) if each.isVisible()]

        self.wait(action.isEnabled)
        action.trigger()
        self.wait(shown)
        return shown()[0]

    def pick(self, folder):
        (dialog,) = (each for each in self.window.findChildren(QFileDialog) if each.isVisible())
        assert not dialog.isModal()  # or Stop would be out of reach
        dialog.setDirectory(str(folder))
        dialog.accept()


@pytest.fixture
def user(qtbot, tmp_path):
    yield (made := User(qtbot, tmp_path / "runs"))
    if made.window:
        made.window.close()
        made.window.collector.timer.stop()
        made.window.deleteLater()
        made.window = None
    # What is left of it must go on this thread too, before later tests collect on any.
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    gc.enable()
