"""All that the window can be told to do, with the keys and the dialogs for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import platformdirs
from PySide6.QtCore import QEvent, QObject, Qt, QUrl
from PySide6.QtGui import QAction, QDesktopServices, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QWidget

from unlensed.app.common.log import log_path
from unlensed.app.ui.dialogs import help_dialogs
from unlensed.app.ui.dialogs.device_page import Drivers, load_drivers
from unlensed.app.ui.dialogs.export_dialog import ExportDialog
from unlensed.app.ui.dialogs.figure_dialog import FigureDialog
from unlensed.app.ui.dialogs.setup_dialog import SetupDialog
from unlensed.app.ui.dialogs.training_dialog import TrainingDialog
from unlensed.app.ui.view.panes import Pane
from unlensed.app.ui.widgets.file_dialogs import FILES, FOLDER, choose
from unlensed.app.ui.widgets.shortcut import make_shortcut
from unlensed.app.ui.widgets.steps import Step
from unlensed.app.ui.widgets.tasks import styled
from unlensed.app.ui.widgets.theme import icon
from unlensed.drivers.image_files.opening import SUFFIXES

if TYPE_CHECKING:
    from unlensed.app.ui.window import Window

_ZOOM_STEP = 1.5


class Actions(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window, self.all = window, list[QAction]()
        self.training: TrainingDialog | None = None
        self._is_setting_up = self._watches_everywhere = False
        session, viewer, add = window.session, window.viewer, self.add
        scrubber = window.opened_panel.time_point
        self.open_images = add("Open images or a video…", "image-outline", self._choose_images, "O")
        self.open_run = add(
            "Open a run or a result…", "folder-outline", self._choose_run, "Shift+O"
        )
        self.last_run = add("Open the last run", "history", self._open_last_run)
        self.save = add("Save result…", "content-save-outline", window.saving.save.click, "S")
        self.export = add("Export…", "export-variant", self._export, "E")
        self.figure = add("Make a figure…", "image-multiple-outline", self._make_figure, "G")
        self.quit = add("Quit", "", window.close, "Q")
        self.copy = add("Copy picture", "content-copy", self.copy_picture, "C")
        self.copy_notes = add("Copy the notes", "", self._copy_notes)
        self.fit = add("Fit", "fit-to-screen-outline", viewer.fit, "0")
        self.actual = add("Actual pixels", "magnify-scan", viewer.show_actual_pixels, "9")
        self.zoom_in = add("Zoom in", "magnify-plus-outline", partial(viewer.zoom, _ZOOM_STEP), "+")
        self.zoom_out = add(
            "Zoom out", "magnify-minus-outline", partial(viewer.zoom, 1 / _ZOOM_STEP), "-"
        )
        self.one_pane = add("Reconstruction alone", "", self._show_panes, "B")
        self.earlier = add(
            "Previous time point", "", lambda: scrubber.setValue(scrubber.value() - 1)
        )
        self.later = add("Next time point", "", lambda: scrubber.setValue(scrubber.value() + 1))
        self.steps = [
            add(step.title, step.icon_name, partial(window.steps.go, step), str(number))
            for number, step in enumerate(Step, 1)
        ]
        self.connection = add("Connect", "power-plug-outline", window.toggle_connection)
        self.live = add("Live", "video-outline", self._toggle_live, "L")
        self.set_up = add("Set up the bench…", "tune-vertical", self._set_up)
        self.focus = add("Autofocus", "image-filter-center-focus", window.focus_bar.auto.click, "F")
        self.record = add("Record", "record-circle-outline", self._record, "R")
        self.stop = add("Stop", "stop", session.stop)
        self.train = add("Train a network…", "school-outline", self._train, "T")
        self.shortcut = add("Make a desktop shortcut", "monitor", self._make_shortcut)
        self.guide = add(
            "Getting started", "help-circle-outline", partial(help_dialogs.show_guide, window)
        )
        self.keys = add("Keys", "keyboard-outline", self._show_keys)
        self.log = add("Open the log", "text-box-outline", self._open_log)
        self.about = add("About", "information-outline", partial(help_dialogs.show_about, window))
        for action, keys in ((self.earlier, "PgUp"), (self.later, "PgDown"), (self.guide, "F1")):
            action.setShortcut(keys)
        for action in (self.live, self.one_pane):
            action.setCheckable(True)
        for signal in (session.changed, window.source.switched, viewer.scene_shown):
            signal.connect(self._show_state)
        for change in (session.changed, session.progressed):
            change.connect(self._watch_for_escape)
        window.installEventFilter(self)
        self._show_state()

    def add(self, text: str, icon_name: str, act: Callable[[], object], key: str = "") -> QAction:
        """`key` goes with Ctrl."""

        def triggered() -> None:
            self._window.messages.clear_error()
            act()

        action = QAction(text, self)
        if icon_name:
            action.setIcon(icon(icon_name))
        if key:
            action.setShortcut(f"Ctrl+{key}")
            action.setToolTip(f"{text.rstrip('…')} (Ctrl+{key})")
        action.triggered.connect(triggered)
        self.all.append(action)
        return action

    def copy_picture(self, pane: Pane | None = None) -> None:
        """As it is on the screen, with its scale bar and all that lies over it."""
        QApplication.clipboard().setPixmap((pane or self._window.panes.result).snapshot())
        self._window.messages.show_news("Copied the picture")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Esc halts a moving stage wherever it is pressed.

        At rest, an Esc that closes a list or a dialog must not also end an overnight run.
        """
        if not isinstance(event, QKeyEvent):
            return False
        if event.type() == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape:
            session = self._window.session
            stage = session.bench.stage if session.bench else None
            here = isinstance(watched, QWidget) and watched.window() is self._window
            if (here and not QApplication.activePopupWidget()) or (stage and stage.under_way):
                session.stop()
        return False

    def _watch_for_escape(self) -> None:
        """Everywhere only while the stage may move, as that slows every widget."""
        session = self._window.session
        everywhere = session.can_be_stopped and not session.is_streaming
        if everywhere != self._watches_everywhere and (application := QApplication.instance()):
            (application.installEventFilter if everywhere else application.removeEventFilter)(self)
            self._watches_everywhere = everywhere

    def _show_state(self) -> None:
        session, has_scene = self._window.session, bool(self._window.viewer.scene)
        idle = not (session.activity or self._is_setting_up)
        self.live.setChecked(session.live)
        self.connection.setText("Disconnect" if session.bench else "Connect")
        for action in (self.connection, self.set_up, self.open_run, self.open_images):
            action.setEnabled(idle)
        self.last_run.setEnabled(idle and bool(session.last_run))
        for action in (self.live, self.record):
            action.setEnabled(idle and bool(session.bench))
        for action in (self.export, self.figure, self.copy):
            action.setEnabled(has_scene)
        for action in (self.save, self.focus):
            action.setEnabled(self._window.focus_bar.isEnabled() and has_scene)

    def _toggle_live(self) -> None:
        source = self._window.source
        (source.go_live if self.live.isChecked() else source.freeze)()

    def _record(self) -> None:
        """With the camera out of sight it only shows the plan, as the stage would move unseen."""
        self._window.steps.go(Step.RECORD)
        if self._window.source.is_bench:
            self._window.record_panel.start.click()

    def _show_panes(self) -> None:
        self._window.panes.camera.setHidden(self.one_pane.isChecked())

    def _copy_notes(self) -> None:
        window = self._window
        QApplication.clipboard().setText(
            f"{window.panes.result.title.text()}\n{window.notes.text()}"
        )

    def _show_keys(self) -> None:
        native = QKeySequence.SequenceFormat.NativeText
        keys = [(each.shortcut().toString(native), each.text().rstrip("…")) for each in self.all]
        help_dialogs.show_keys(self._window, [("Esc", "Stop"), *(x for x in keys if x[0])])

    def _open_log(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(log_path()))

    def _make_shortcut(self) -> None:
        self._window.tasks.run(
            lambda: make_shortcut(platformdirs.user_desktop_path()),
            lambda path: self._window.messages.show_news(f"Made the shortcut {path}"),
        )

    def _set_up(self) -> None:
        window, session = self._window, self._window.session

        def reconnect() -> None:
            self._is_setting_up = False
            window.use_bench(session.bench_name)

        def build(drivers: Drivers) -> None:
            dialog = SetupDialog(session, window.worker, window)
            dialog.finished.connect(lambda: window.tasks.post(reconnect))
            self._is_setting_up = True
            self._show_state()
            window.tasks.in_slices(chain(dialog.build(drivers), styled(dialog)), dialog.open)

        window.opened_panel.stop_replay()
        session.disconnect_bench(lambda: session.occupy("Finding the drivers", load_drivers, build))

    def _choose_run(self) -> None:
        window, title = self._window, "Open a run, a result or a folder of images"
        choose(window, title, FOLDER, window.open_paths, str(window.record_panel.typed_folder()))

    def _choose_images(self) -> None:
        kinds = f"Images and videos ({' '.join(f'*{x}' for x in SUFFIXES)});;All files (*)"
        choose(self._window, "Open images or a video", FILES, self._window.open_paths, kinds=kinds)

    def _open_last_run(self) -> None:
        if run := self._window.session.last_run:
            self._window.open_paths([run])

    def _export(self) -> None:
        window = self._window
        parts = window.viewer, window.saving, window.work, window.source, window.opened_panel
        line, folder = window.ruler_panel.line_px(), window.record_panel.typed_folder()
        window.tasks.show(ExportDialog(window, *parts, line, folder))

    def _make_figure(self) -> None:
        window = self._window
        window.source.freeze()
        window.opened_panel.stop_replay()
        parts = window.viewer, window.saving, window.work, window.worker, window.tasks
        window.tasks.show(FigureDialog(window, *parts, window.record_panel.typed_folder()))

    def _train(self) -> None:
        window, panel = self._window, self._window.reconstruction_panel

        def show(dialog: TrainingDialog) -> None:
            self.training, opened = dialog, window.opened_panel.frames
            self.train.setEnabled(True)
            if run := opened.paths[0] if opened and opened.profile else window.session.last_run:
                dialog.add_run(run)
            dialog.show()
            dialog.raise_()

        if self.training:
            show(self.training)
            return
        home = window.record_panel.typed_folder
        dialog = TrainingDialog(window, window.tasks, home, panel.device.currentData)
        dialog.weights_chosen.connect(panel.use_weights)
        self.train.setEnabled(False)
        window.tasks.in_slices(chain(dialog.build_pages(), styled(dialog)), lambda: show(dialog))
