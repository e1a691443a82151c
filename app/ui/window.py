"""The main window: lays the panels out and joins them."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QObject, QSettings, Qt, QTimer, QUrl
from PySide6.QtGui import QCloseEvent, QDesktopServices, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QSplitter, QTabWidget, QVBoxLayout, QWidget

from unlensed.app.errors import explain
from unlensed.app.log import log_path
from unlensed.app.storage.profiles import config_folder, load_profile, profile_path
from unlensed.app.ui.camera_panel import CameraPanel
from unlensed.app.ui.export_dialog import ExportDialog
from unlensed.app.ui.file_dialogs import FILES, FOLDER, choose
from unlensed.app.ui.focus_bar import FocusBar
from unlensed.app.ui.measure_bar import MeasureBar
from unlensed.app.ui.message_bar import MessageBar
from unlensed.app.ui.opened_panel import OpenedPanel
from unlensed.app.ui.panes import Panes
from unlensed.app.ui.plates_panel import PlatesPanel
from unlensed.app.ui.plots import Plots
from unlensed.app.ui.reconstruction_panel import ReconstructionPanel
from unlensed.app.ui.record_panel import RecordPanel
from unlensed.app.ui.runs_browser import RunsBrowser
from unlensed.app.ui.scene import Scene
from unlensed.app.ui.session import Session
from unlensed.app.ui.setup_dialog import SetupDialog
from unlensed.app.ui.stage_panel import StagePanel
from unlensed.app.ui.status_bar import StatusBar
from unlensed.app.ui.tasks import Tasks
from unlensed.app.ui.tool_bar import ToolBar
from unlensed.app.ui.training_dialog import TrainingDialog
from unlensed.app.ui.viewer import Viewer
from unlensed.app.ui.widgets import scrolling
from unlensed.app.worker.client import Worker
from unlensed.drivers.image_files import SUFFIXES
from unlensed.reconstruction.cards import unused_card_advice
from unlensed.reconstruction.methods import method_named


class Window(QMainWindow):
    def __init__(self, bench: str | Path | None = None) -> None:
        super().__init__()
        self._bench_name, self._bench_offset_um = bench, 0.0
        self.setWindowTitle("Unlensed")
        self.setAcceptDrops(True)
        self._remembered = QSettings(
            str(config_folder() / "window.ini"), QSettings.Format.IniFormat, self
        )
        self.training: TrainingDialog | None = None
        self.tasks = tasks = Tasks(self)
        self.worker = worker = Worker(lambda reason: tasks.post(lambda: self._worker_lost(reason)))
        self.session = session = Session(self, tasks)
        self.panes, self.plots = Panes(), Plots()
        self.messages = MessageBar(self.panes)
        self.viewer = viewer = Viewer(self.panes, worker, tasks)
        self.camera_panel, self.stage_panel = CameraPanel(session, viewer), StagePanel(session)
        self.plates_panel = PlatesPanel(session, viewer, lambda: self._bench_name)
        self.record_panel, self.opened_panel = (
            RecordPanel(session, self._remembered),
            OpenedPanel(tasks),
        )
        self.browser = RunsBrowser(tasks, lambda: str(self._runs_folder()))
        self.focus_bar, self.measure_bar = (
            FocusBar(viewer, worker, tasks),
            MeasureBar(viewer, self.plots),
        )
        self.reconstruction_panel = ReconstructionPanel(
            viewer, self.focus_bar, self.measure_bar, worker, tasks
        )
        self._lay_out()
        self._add_tools()

        tasks.failed.connect(self.messages.show_error)
        for teller in (session, self.reconstruction_panel):
            teller.told.connect(self.messages.show_news)
        session.changed.connect(self._show_state)
        session.scene_ready.connect(self._show_camera)
        session.recorded.connect(self._keep_stack_on_show)
        session.recorded.connect(self.browser.refresh)
        self.browser.chosen.connect(self.open_paths)
        self.opened_panel.opened.connect(self._show_opened)
        self.opened_panel.incomplete.connect(self._ask_about_opened)
        self.opened_panel.scene_ready.connect(viewer.show_scene)
        self.opened_panel.closed.connect(self._go_live)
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
        self.viewer.offset_um = self._bench_offset_um = 0.0
        try:
            self.session.connect_bench(load_profile(self._bench_name))
        except (ValueError, OSError) as error:
            self.messages.show_error(explain(error))
            self._show_state()

    def open_paths(self, paths: list[Path]) -> None:
        """A run, image files, or weights."""
        if len(paths) == 1 and paths[0].suffix == ".safetensors":
            fza = self.viewer.scene and self.viewer.scene.mode == "fza"
            self.reconstruction_panel.use_weights("mldm-ii" if fza else "istaholo", paths[0])
        elif paths and self.session.activity == "Recording":
            self.messages.show_error("a recording is going on; open this when it has ended")
        elif paths:
            profile = self.session.profile
            self.opened_panel.open(paths, profile.optics.plain if profile else None)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)  # a move would let the source delete them
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        self.open_paths(
            [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        )

    def closeEvent(self, event: QCloseEvent) -> None:
        self.session.close()
        self.worker.close()
        if self.training:
            self.training.end()
        self._remembered.setValue("window", self.saveGeometry())
        self._remembered.setValue("sides", self.sides.saveState())
        self._remembered.setValue("colours", self.measure_bar.colours.currentText())
        self._remembered.sync()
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
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(
            scrolling(self.camera_panel, self.stage_panel, self.plates_panel, self.record_panel),
            "Bench",
        )
        self.tabs.addTab(self.browser, "Runs")
        self.tabs.addTab(scrolling(*self.reconstruction_panel.settings), "Settings")
        self._side, views = QWidget(), QWidget()
        columns = {
            self._side: (self.tabs, self.opened_panel),
            views: (self.panes, self.focus_bar, self.reconstruction_panel, self.plots),
        }
        for holder, widgets in columns.items():
            layout = QVBoxLayout(holder)
            layout.setContentsMargins(4, 4, 4, 0)
            for widget in widgets:
                layout.addWidget(widget, widget in (self.tabs, self.panes))
        self._side.setMinimumWidth(42 * self.fontMetrics().horizontalAdvance("0"))
        self.sides = QSplitter(childrenCollapsible=False)
        for holder in columns:
            self.sides.addWidget(holder)
        self.sides.setStretchFactor(1, 1)
        self.sides.setSizes([1, 10_000])
        self.setCentralWidget(self.sides)
        for child in self.findChildren(QWidget):
            child.setAcceptDrops(False)  # or a file dropped there would not reach the window
        self.status = StatusBar(self.viewer)
        self.setStatusBar(self.status)
        self.resize(1340, 700)
        for key, restore in (("window", self.restoreGeometry), ("sides", self.sides.restoreState)):
            if isinstance(state := self._remembered.value(key), QByteArray):
                restore(state)
        self.measure_bar.colours.setCurrentText(str(self._remembered.value("colours")))

    def _add_tools(self) -> None:
        self.tools = tools = ToolBar(self)
        add, session, scrubber = tools.add, self.session, self.opened_panel.time_point
        self.connect_action = add("Connect", "", self.toggle_connection)
        self.live_action = add(
            "Live", "Ctrl+L", lambda: session.set_live(self.live_action.isChecked())
        )
        self.live_action.setCheckable(True)
        self.setup_action = add("Set up…", "", lambda: session.disconnect_bench(self._set_up))
        tools.addSeparator()
        self._open_actions = [
            add("Open run…", "Ctrl+Shift+O", self._choose_run),
            add("Open images…", "Ctrl+O", self._choose_images),
        ]
        self.last_run_action = add(
            "Open last run", "", lambda: self.open_paths(list(filter(None, [session.last_run])))
        )
        tools.addSeparator()
        self.export_action = add("Export…", "Ctrl+E", self._export)
        self.train_action = add("Train…", "Ctrl+T", self._train)
        tools.addSeparator()
        add("Fit", "Ctrl+0", self.viewer.fit)
        add(
            "Keys",
            "F1",
            lambda: self.messages.show_news(
                ",  ".join(f"{keys}: {text}" for keys, text in tools.keys.items())
            ),
        )
        add("Log", "", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(log_path())))
        for text, keys, action in (
            (
                "Record",
                "Ctrl+R",
                lambda: self.record_panel.start.click() if self.opened_panel.isHidden() else None,
            ),
            ("Autofocus", "Ctrl+F", self.focus_bar.auto.click),
            ("Save result", "Ctrl+S", self.reconstruction_panel.save.click),
            ("Previous time point", "PgUp", lambda: scrubber.setValue(scrubber.value() - 1)),
            ("Next time point", "PgDown", lambda: scrubber.setValue(scrubber.value() + 1)),
        ):
            add(text, keys, action, shown=False)
        tools.end_with_stop(session.stop)
        if application := QApplication.instance():
            application.installEventFilter(self)

    def _runs_folder(self) -> Path:
        return Path(self.record_panel.place.typed().get("folder", "")).expanduser()

    def _set_up(self) -> None:
        self.opened_panel.stop_replay()
        dialog = SetupDialog(self.session, path := profile_path(self._bench_name), self)
        dialog.accepted.connect(lambda: setattr(self, "_bench_name", path))
        dialog.finished.connect(lambda: QTimer.singleShot(0, self.toggle_connection))
        dialog.open()

    def _export(self) -> None:
        if self.viewer.scene:
            ExportDialog(
                self,
                self.viewer,
                self.reconstruction_panel,
                self.opened_panel,
                self.measure_bar,
                self._runs_folder(),
            ).show()

    def _train(self) -> None:
        panel, recording = self.reconstruction_panel, self.opened_panel.recording
        if not self.training:
            self.training = TrainingDialog(
                self, self.tasks, self._runs_folder, panel.device.currentText
            )
            self.training.weights_chosen.connect(panel.use_weights)
        if run := recording.paths[0] if recording and recording.manifest else self.session.last_run:
            self.training.add_run(run)
        self.training.show()
        self.training.raise_()

    def _choose_run(self) -> None:
        choose(self, "Open a run", FOLDER, self.open_paths, str(self._runs_folder()))

    def _choose_images(self) -> None:
        kinds = f"Images ({' '.join(f'*{suffix}' for suffix in SUFFIXES)});;All files (*)"
        choose(self, "Open images", FILES, self.open_paths, kinds=kinds)

    def _use_opened(self, opened: bool) -> None:
        """The bench keeps its own focus while something else is on show."""
        if opened and self.opened_panel.isHidden():
            self._bench_offset_um = self.viewer.offset_um
        self.viewer.offset_um = 0.0 if opened else self._bench_offset_um
        self.focus_bar.cancel()
        self.plots.setVisible(self.plots.profiling)
        self.viewer.refresh()
        self.opened_panel.setVisible(opened)
        if not opened:
            self.opened_panel.stop_replay()
        self._show_state()
        if not opened:
            self.tabs.setCurrentIndex(0)

    def _go_live(self) -> None:
        self._use_opened(False)
        self.session.set_live(True)

    def _ask_about_opened(self, message: str) -> None:
        self.session.set_live(False)
        if self.opened_panel.isHidden():
            self._use_opened(True)
        self.messages.show_error(message)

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
        session, on_bench = self.session, self.opened_panel.isHidden()
        profile = session.bench.profile if session.bench else None
        self.tabs.setTabVisible(0, on_bench)
        self.stage_panel.setVisible(bool(profile and profile.stage))
        self.plates_panel.setVisible(on_bench and bool(profile and profile.fza))
        self.connect_action.setText("Disconnect" if session.bench else "Connect")
        for action in (self.connect_action, self.setup_action, *self._open_actions):
            action.setEnabled(not session.activity)
        self.last_run_action.setEnabled(bool(session.last_run) and not session.activity)
        self.live_action.setEnabled(bool(session.bench) and not session.activity)
        self.live_action.setChecked(session.live)
        name = session.profile.name if session.profile and session.bench else "Not connected"
        self.status.activity.setText(f"{session.activity}…" if session.activity else name)

    def _show_rates(self) -> None:
        scene = self.viewer.scene
        profile = self.session.bench and self.session.bench.profile
        self.tools.simulated_action.setVisible(
            bool(scene.origin["simulated"] if scene else profile and profile.simulated)
        )
        devices, panel = self.worker.devices, self.reconstruction_panel
        if len(devices) > panel.device.count():
            panel.offer_devices(list(devices))
            if advice := unused_card_advice():
                self.messages.show_error(advice)
        self.status.show_rates(devices.get(panel.device.currentText()))
