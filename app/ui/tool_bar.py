"""The window's actions, their keys, the dialogs that they open, and Stop."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, QUrl
from PySide6.QtGui import QAction, QDesktopServices, QKeyEvent
from PySide6.QtWidgets import QApplication, QSizePolicy, QToolBar, QWidget

from unlensed.app.common.log import log_path
from unlensed.app.ui.dialogs.export_dialog import ExportDialog
from unlensed.app.ui.dialogs.setup_dialog import SetupDialog
from unlensed.app.ui.dialogs.training_dialog import TrainingDialog
from unlensed.app.ui.widgets.controls import ACCENT, button, plain_label
from unlensed.app.ui.widgets.file_dialogs import FILES, FOLDER, choose
from unlensed.drivers.image_files.opening import SUFFIXES

if TYPE_CHECKING:
    from unlensed.app.ui.window import Window


class ToolBar(QToolBar):
    def __init__(self, window: Window) -> None:
        super().__init__("Tools", window)
        self.setObjectName("tools")
        self.setMovable(False)
        self.toggleViewAction().setVisible(False)  # Stop must stay on show
        self.training: TrainingDialog | None = None
        self._window, self._keys = window, {"Esc": "Stop"}
        session = window.session
        self.connection = self._add("Connect", "", window.toggle_connection)
        self.live = self._add("Live", "Ctrl+L", lambda: session.set_live(self.live.isChecked()))
        self.live.setCheckable(True)
        self.set_up = self._add("Set up…", "", lambda: session.disconnect_bench(self._set_up))
        self.addSeparator()
        self.open_run = self._add("Open run…", "Ctrl+Shift+O", self._choose_run)
        self.open_images = self._add("Open images…", "Ctrl+O", self._choose_images)
        self.last_run = self._add("Open last run", "", self._open_last_run)
        self.addSeparator()
        self.export = self._add("Export…", "Ctrl+E", self._export)
        self.train = self._add("Train…", "Ctrl+T", self._train)
        self.addSeparator()
        self._add("Fit", "Ctrl+0", window.viewer.fit)
        self._add("Keys", "F1", self._show_keys)
        self._add("Log", "", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(log_path())))
        self._add_keys()
        self._add_stop()
        session.changed.connect(self._show_state)
        self._show_state()
        if application := QApplication.instance():
            application.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Esc halts a moving stage wherever it is pressed.

        At rest, an Esc that closes a list or a dialog must not also end an overnight run.
        """
        if event.type() != QEvent.Type.KeyPress:
            return False
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            session = self._window.session
            stage = session.bench.stage if session.bench else None
            here = isinstance(watched, QWidget) and watched.window() is self._window
            if (here and not QApplication.activePopupWidget()) or (stage and stage.under_way):
                session.stop()
        return False

    def _add(
        self, text: str, keys: str, action: Callable[[], object], *, shown: bool = True
    ) -> QAction:
        made = QAction(text, self)
        made.setShortcut(keys)
        made.setToolTip(f"{text} ({keys})" if keys else text)
        made.triggered.connect(lambda: action())
        (self if shown else self._window).addAction(made)
        if keys:
            self._keys[keys] = text.rstrip("…")
        return made

    def _add_keys(self) -> None:
        """For controls that the panels show."""
        window, scrubber = self._window, self._window.opened_panel.time_point

        def record() -> None:
            if window.source.is_bench:
                window.record_panel.start.click()

        for text, keys, action in (
            ("Record", "Ctrl+R", record),
            ("Autofocus", "Ctrl+F", window.focus_bar.auto.click),
            ("Save result", "Ctrl+S", window.reconstruction_panel.work.save.click),
            ("Previous time point", "PgUp", lambda: scrubber.setValue(scrubber.value() - 1)),
            ("Next time point", "PgDown", lambda: scrubber.setValue(scrubber.value() + 1)),
        ):
            self._add(text, keys, action, shown=False)

    def _add_stop(self) -> None:
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        badge = plain_label("SIMULATED")
        badge.setToolTip("These frames are made up. Choose Set up… to use your own devices.")
        badge.setStyleSheet(
            f"background: {ACCENT}; color: black; font-weight: bold; padding: 0 10px; "
            "margin-right: 8px"
        )
        tip = "Halt the stage and any recording (Esc)"
        self.stop = button("STOP", tip, self._window.session.stop)
        self.stop.setStyleSheet(
            "background: #c62828; color: white; font-weight: bold; padding: 5px 28px"
        )
        self.addWidget(spacer)
        self.simulated = self.addWidget(badge)
        self.addWidget(self.stop)

    def _show_state(self) -> None:
        session = self._window.session
        idle = not session.activity
        self.connection.setText("Disconnect" if session.bench else "Connect")
        for action in (self.connection, self.set_up, self.open_run, self.open_images):
            action.setEnabled(idle)
        self.last_run.setEnabled(idle and bool(session.last_run))
        self.live.setEnabled(idle and bool(session.bench))
        self.live.setChecked(session.live)

    def _show_keys(self) -> None:
        listed = (f"{keys}: {text}" for keys, text in self._keys.items())
        self._window.messages.show_news(",  ".join(listed))

    def _set_up(self) -> None:
        window = self._window
        window.opened_panel.stop_replay()
        dialog = SetupDialog(window.session, window)
        dialog.finished.connect(lambda: QTimer.singleShot(0, window.toggle_connection))
        dialog.open()

    def _choose_run(self) -> None:
        window = self._window
        choose(
            self,
            "Open a run, a result or a folder of images",
            FOLDER,
            window.open_paths,
            str(window.record_panel.typed_folder()),
        )

    def _choose_images(self) -> None:
        kinds = (
            f"Images and videos ({' '.join(f'*{suffix}' for suffix in SUFFIXES)});;All files (*)"
        )
        choose(self, "Open images or a video", FILES, self._window.open_paths, kinds=kinds)

    def _open_last_run(self) -> None:
        if run := self._window.session.last_run:
            self._window.open_paths([run])

    def _export(self) -> None:
        window = self._window
        if window.viewer.scene:
            parts = window.viewer, window.reconstruction_panel.work, window.opened_panel
            line = window.measure_bar.line_px()
            folder = window.record_panel.typed_folder()
            ExportDialog(window, *parts, line, folder).show()

    def _train(self) -> None:
        window, panel = self._window, self._window.reconstruction_panel
        if not self.training:
            home = window.record_panel.typed_folder
            self.training = TrainingDialog(window, window.tasks, home, panel.device.currentText)
            self.training.weights_chosen.connect(panel.use_weights)
        opened = window.opened_panel.frames
        if run := opened.paths[0] if opened and opened.profile else window.session.last_run:
            self.training.add_run(run)
        self.training.show()
        self.training.raise_()
