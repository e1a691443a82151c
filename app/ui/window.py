"""The main window: lays the panels out and joins them."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSettings, Qt, QTimer
from PySide6.QtGui import QAction, QCloseEvent, QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QMainWindow,
    QSizePolicy,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from unlensed.app.errors import explain
from unlensed.app.storage.profiles import BUILT_IN, config_folder, load_profile, own_profile_path
from unlensed.app.ui.camera_panel import CameraPanel
from unlensed.app.ui.file_dialogs import FILES, FOLDER, choose
from unlensed.app.ui.focus_bar import FocusBar
from unlensed.app.ui.message_bar import MessageBar
from unlensed.app.ui.opened_panel import OpenedPanel
from unlensed.app.ui.panes import Panes
from unlensed.app.ui.plots import Plots
from unlensed.app.ui.reconstruction_panel import ReconstructionPanel
from unlensed.app.ui.record_panel import RecordPanel
from unlensed.app.ui.scene import Scene
from unlensed.app.ui.session import Session
from unlensed.app.ui.setup_dialog import SetupDialog
from unlensed.app.ui.stage_panel import StagePanel
from unlensed.app.ui.tasks import Tasks
from unlensed.app.ui.viewer import Viewer
from unlensed.app.ui.widgets import button, plain_label, scrolling
from unlensed.app.worker.client import Worker
from unlensed.drivers.image_files import SUFFIXES
from unlensed.reconstruction.methods import method_named


class Window(QMainWindow):
    def __init__(self, bench: str | Path | None = None) -> None:
        super().__init__()
        self._bench_name, self._bench_offset_um = bench, 0.0
        self.setWindowTitle("Unlensed")
        self.resize(1340, 720)
        remembered = QSettings(
            str(config_folder() / "window.ini"), QSettings.Format.IniFormat, self
        )
        self.tasks = tasks = Tasks(self)
        self.worker = worker = Worker(lambda reason: tasks.post(lambda: self._worker_lost(reason)))
        self.session = session = Session(self, tasks)
        self.panes, self.messages = Panes(), MessageBar()
        self.viewer = viewer = Viewer(self.panes, worker, tasks)
        self.camera_panel, self.stage_panel = CameraPanel(session, viewer), StagePanel(session)
        self.record_panel, self.opened_panel = RecordPanel(session, remembered), OpenedPanel(tasks)
        self.focus_bar, self.plots = FocusBar(viewer, worker, tasks), Plots(viewer)
        self.reconstruction_panel = ReconstructionPanel(
            viewer, self.focus_bar, self.plots, worker, tasks
        )
        self._lay_out()
        self._add_tools()

        tasks.failed.connect(self.messages.show_error)
        for teller in (session, self.reconstruction_panel):
            teller.told.connect(self.messages.show_news)
        session.changed.connect(self._show_state)
        session.scene_ready.connect(self._show_camera)
        session.recorded.connect(self._keep_stack_on_show)
        self.opened_panel.opened.connect(self._show_opened)
        self.opened_panel.scene_ready.connect(viewer.show_scene)
        self.focus_bar.found.connect(self.plots.show_focus)
        timer = QTimer(self, interval=250)
        timer.timeout.connect(self._show_rates)
        timer.start()
        self._use_opened(False)
        self.toggle_connection()

    def toggle_connection(self) -> None:
        """The profile is read anew each time, so that edits to it count."""
        if self.session.bench:
            self.session.disconnect_bench()
            return
        self.messages.hide()
        try:
            self.session.connect_bench(load_profile(self._bench_name))
        except (ValueError, OSError) as error:
            self.messages.show_error(explain(error))
            self._show_state()

    def open_paths(self, paths: list[Path]) -> None:
        if paths:
            profile = self.session.profile
            self.opened_panel.open(paths, profile.optics.plain if profile else None)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.session.close()
        self.worker.close()
        event.accept()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Esc halts a moving stage wherever it is pressed.

        At rest, an Esc that closes a list or a dialog must not also end an overnight run.
        """
        if event.type() != QEvent.Type.KeyPress:
            return False
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            stage = self.session.bench.stage if self.session.bench else None
            here = isinstance(watched, QWidget) and watched.window() is self
            if (here and not QApplication.activePopupWidget()) or (stage and stage.under_way):
                self.session.stop()
        return False

    def _lay_out(self) -> None:
        sources = (self.opened_panel, self.camera_panel, self.stage_panel, self.record_panel)
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(scrolling(*sources), "Frames")
        self.tabs.addTab(scrolling(*self.reconstruction_panel.settings), "Reconstruction settings")
        self.tabs.setFixedWidth(40 * self.fontMetrics().horizontalAdvance("0"))
        views = QVBoxLayout()
        for widget in (
            self.messages,
            self.panes,
            self.focus_bar,
            self.reconstruction_panel,
            self.plots,
        ):
            views.addWidget(widget, 1 if widget is self.panes else 0)
        self.setCentralWidget(centre := QWidget())
        layout = QHBoxLayout(centre)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.addWidget(self.tabs)
        layout.addLayout(views, 1)
        self.rates, self.activity = plain_label(), plain_label()
        self.statusBar().addWidget(self.activity)
        self.statusBar().addPermanentWidget(self.rates)

    def _add_tools(self) -> None:
        tools = self.addToolBar("Tools")
        tools.setMovable(False)
        tools.toggleViewAction().setVisible(False)  # Stop must stay on show

        def add(text: str, keys: str, action: Callable[[], object]) -> QAction:
            made = tools.addAction(text)
            made.setShortcut(keys)
            made.setToolTip(f"{text} ({keys})" if keys else text)
            made.triggered.connect(lambda: action())
            return made

        self.connect_action = add("Connect", "", self.toggle_connection)
        self.live_action = add(
            "Live", "Ctrl+L", lambda: self.session.set_live(self.live_action.isChecked())
        )
        self.live_action.setCheckable(True)
        self.setup_action = add("Set up…", "", lambda: self.session.disconnect_bench(self._set_up))
        tools.addSeparator()
        self._open_actions = [
            add("Open run…", "Ctrl+Shift+O", self._choose_run),
            add("Open images…", "Ctrl+O", self._choose_images),
        ]
        self.last_run_action = add(
            "Open last run",
            "",
            lambda: self.open_paths(list(filter(None, [self.session.last_run]))),
        )
        tools.addSeparator()
        add("Fit", "Ctrl+0", self.viewer.fit)
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.simulated = plain_label("SIMULATED")
        self.simulated.setToolTip(
            "These frames are made up. Choose Set up… to use your own devices."
        )
        self.simulated.setStyleSheet(
            "background: #ffb84d; color: black; font-weight: bold; "
            "padding: 0 10px; margin-right: 8px"
        )
        self.stop = button("STOP", "Halt the stage and any recording (Esc)", self.session.stop)
        self.stop.setStyleSheet(
            "background: #c62828; color: white; font-weight: bold; padding: 5px 28px"
        )
        tools.addWidget(spacer)
        self._simulated_action = tools.addWidget(self.simulated)
        tools.addWidget(self.stop)
        if application := QApplication.instance():
            application.installEventFilter(self)

    def _set_up(self) -> None:
        name = self._bench_name
        path = Path(name) if name and name not in BUILT_IN else own_profile_path()
        dialog = SetupDialog(self.session, path, self)
        dialog.accepted.connect(lambda: setattr(self, "_bench_name", path))
        dialog.finished.connect(lambda: QTimer.singleShot(0, self.toggle_connection))
        dialog.open()

    def _choose_run(self) -> None:
        start = self.record_panel.place.typed().get("folder", "")
        choose(self, "Open a run", FOLDER, self.open_paths, start)

    def _choose_images(self) -> None:
        kinds = f"Images ({' '.join(f'*{suffix}' for suffix in SUFFIXES)});;All files (*)"
        choose(self, "Open images", FILES, self.open_paths, kinds=kinds)

    def _use_opened(self, opened: bool) -> None:
        """The bench keeps its own focus while something else is on show."""
        if opened and self.opened_panel.isHidden():
            self._bench_offset_um = self.viewer.offset_um
        self.viewer.offset_um = 0.0 if opened else self._bench_offset_um
        self.focus_bar.cancel()
        self.plots.setVisible(bool(self.plots.line))
        self.viewer.refresh()
        self.opened_panel.setVisible(opened)
        for panel in (self.camera_panel, self.stage_panel, self.record_panel):
            panel.setVisible(not opened)

    def _show_camera(self, scene: Scene) -> None:
        if not self.opened_panel.isHidden():
            self._use_opened(False)
        self.viewer.show_scene(scene)

    def _show_opened(self, scene: Scene, distance_known: bool) -> None:
        if self.session.activity == "Recording":
            self.messages.show_error("a recording is going on; open this when it has ended")
            return
        self.messages.hide()
        self.session.set_live(False)
        self._use_opened(True)
        self.viewer.show_scene(scene)
        if not distance_known:
            self.focus_bar.autofocus()

    def _keep_stack_on_show(self) -> None:
        """Or the next live frame would replace it before its retrieval has ended."""
        if method_named(self.viewer.recipe.method).uses_stack:
            self.session.set_live(False)

    def _worker_lost(self, reason: str) -> None:
        self.messages.show_error(f"{reason}. Recording is not affected")
        if "memory" in reason:  # the same job would only exhaust it again
            self.viewer.cancel(pause=True)
        else:
            self.viewer.refresh()

    def _show_state(self) -> None:
        session = self.session
        self.connect_action.setText("Disconnect" if session.bench else "Connect")
        for action in (self.connect_action, self.setup_action, *self._open_actions):
            action.setEnabled(not session.activity)
        self.last_run_action.setEnabled(bool(session.last_run) and not session.activity)
        self.live_action.setEnabled(bool(session.bench) and not session.activity)
        self.live_action.setChecked(session.live)
        name = session.profile.name if session.profile and session.bench else "Not connected"
        self.activity.setText(f"{session.activity}…" if session.activity else name)

    def _show_rates(self) -> None:
        viewer, scene = self.viewer, self.viewer.scene
        profile = self.session.bench and self.session.bench.profile
        self._simulated_action.setVisible(
            bool(scene.origin["simulated"] if scene else profile and profile.simulated)
        )
        parts = (
            f"Camera {viewer.camera_rate.per_second:.0f} fps",
            f"Reconstruction {viewer.result_rate.per_second:.0f} fps",
            f"Latency {viewer.latency_s * 1000:.0f} ms",
            self.worker.device or "Starting the reconstruction process…",
        )
        self.rates.setText("   |   ".join(parts))
