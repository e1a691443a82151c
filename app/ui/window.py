"""The main window: lays the panels out and joins them."""

from pathlib import Path

from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QSplitter, QTabWidget, QVBoxLayout, QWidget

from unlensed.app.bench.profile_files import load_profile
from unlensed.app.common.errors import explain
from unlensed.app.common.folders import config_folder
from unlensed.app.ui.bench.camera_panel import CameraPanel
from unlensed.app.ui.bench.plates_panel import PlatesPanel
from unlensed.app.ui.bench.record_panel import RecordPanel
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.bench.stage_panel import StagePanel
from unlensed.app.ui.runs.opened_panel import OpenedPanel
from unlensed.app.ui.runs.runs_browser import RunsBrowser
from unlensed.app.ui.runs.source_switch import SourceSwitch
from unlensed.app.ui.tool_bar import ToolBar
from unlensed.app.ui.view.focus_bar import FocusBar
from unlensed.app.ui.view.measure_bar import MeasureBar
from unlensed.app.ui.view.panes import Panes
from unlensed.app.ui.view.plots import Plots
from unlensed.app.ui.view.reconstruction_panel import ReconstructionPanel
from unlensed.app.ui.view.status_bar import StatusBar
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import scrolling
from unlensed.app.ui.widgets.message_bar import MessageBar
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.client import Worker
from unlensed.reconstruction.core.gpus import unused_gpu_advice


class Window(QMainWindow):
    def __init__(self, bench: str | Path | None = None) -> None:
        super().__init__()
        # Cycles are collected on this thread only: destroying a Qt object on another can deadlock.
        self.collector = GarbageCollector(interval=0.25)
        self.setWindowTitle("Unlensed")
        self.setAcceptDrops(True)
        settings_file = str(config_folder() / "window.ini")
        self._remembered = QSettings(settings_file, QSettings.Format.IniFormat, self)
        self.tasks = tasks = Tasks(self)
        self.worker = worker = Worker(tasks.posting(self._worker_lost))
        self.session = session = Session(self, tasks, bench)
        self.panes, self.plots = Panes(), Plots()
        self.messages = MessageBar(self.panes)
        self.viewer = viewer = Viewer(self.panes, worker, tasks)
        self.camera_panel = CameraPanel(session, viewer)
        self.stage_panel = StagePanel(session)
        self.plates_panel = PlatesPanel(session, viewer)
        self.record_panel = RecordPanel(session, self._remembered)
        self.opened_panel = OpenedPanel(viewer.model, tasks)
        self.browser = RunsBrowser(tasks, self.record_panel.typed_folder)
        self.focus_bar = FocusBar(viewer, worker, tasks)
        self.measure_bar = MeasureBar(viewer, self.plots)
        self.reconstruction_panel = ReconstructionPanel(
            viewer, self.focus_bar, self.measure_bar, worker, tasks
        )
        self.status = StatusBar(viewer)
        self._lay_out()
        self.source = SourceSwitch(
            session, self.opened_panel, viewer, self.focus_bar, self.messages
        )
        self.tools = ToolBar(self)
        self.addToolBar(self.tools)

        tasks.failed.connect(self.messages.show_error)
        for teller in (session, self.reconstruction_panel.work):
            teller.told.connect(self.messages.show_news)
        session.changed.connect(self._show_state)
        session.recorded.connect(self.browser.refresh)
        self.reconstruction_panel.work.told.connect(self.browser.refresh)
        self.reconstruction_panel.work.usual_parent = self.record_panel.typed_folder
        self.source.switched.connect(self._follow_source)
        self.browser.chosen.connect(self.open_paths)
        self.focus_bar.found.connect(self.plots.show_focus)
        timer = QTimer(self, interval=250)
        timer.timeout.connect(self._show_rates)
        timer.start()
        self._show_state()
        self.toggle_connection()

    def toggle_connection(self) -> None:
        """The profile is read anew each time, so that edits to it count."""
        if self.session.bench:
            self.session.disconnect_bench()
            return
        self.messages.hide()
        self.viewer.model.forget_focus()
        try:
            self.session.connect_bench(load_profile(self.session.bench_name))
        except (ValueError, OSError) as error:
            self.messages.show_error(explain(error))
            self.session.changed.emit()

    def open_paths(self, paths: list[Path]) -> None:
        """A run, a result, image files, a video, or weights."""
        if len(paths) == 1 and paths[0].suffix == ".safetensors":
            self.reconstruction_panel.use_dropped_weights(paths[0])
        elif paths:
            self.source.open(paths)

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
        if self.tools.training:
            self.tools.training.end()
        self._remembered.setValue("window", self.saveGeometry())
        self._remembered.setValue("sides", self.sides.saveState())
        self._remembered.setValue("colours", self.measure_bar.colours.currentText())
        self._remembered.sync()
        event.accept()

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
        self.setStatusBar(self.status)
        self.resize(1340, 700)
        for key, restore in (("window", self.restoreGeometry), ("sides", self.sides.restoreState)):
            if isinstance(state := self._remembered.value(key), QByteArray):
                restore(state)
        self.measure_bar.colours.setCurrentText(str(self._remembered.value("colours")))

    def _follow_source(self) -> None:
        self.plots.setVisible(self.plots.profiling)
        self._show_state()
        if self.source.is_bench:
            self.tabs.setCurrentIndex(0)

    def _worker_lost(self, reason: str) -> None:
        self.messages.show_error(f"{reason}. Recording is not affected")
        if not self.viewer.picture:
            self.viewer.show_no_picture()
        if self.worker.ran_out_of_memory:  # the same job would exhaust it again
            self.viewer.cancel(pause=True)
        else:
            self.viewer.refresh()

    def _show_state(self) -> None:
        session, on_bench = self.session, self.source.is_bench
        profile = session.bench.profile if session.bench else None
        self.tabs.setTabVisible(0, on_bench)
        self.stage_panel.setVisible(bool(profile and profile.stage))
        self.plates_panel.setVisible(self.plates_panel.applies)
        name = session.profile.name if session.profile and session.bench else "Not connected"
        self.status.activity.setText(f"{session.activity}…" if session.activity else name)

    def _show_rates(self) -> None:
        scene = self.viewer.scene
        profile = self.session.bench and self.session.bench.profile
        self.tools.simulated.setVisible(
            bool(scene.origin["simulated"] if scene else profile and profile.simulated)
        )
        devices, panel = self.worker.devices, self.reconstruction_panel
        if len(devices) > panel.device.count():
            panel.offer_devices(list(devices))
            if advice := unused_gpu_advice():
                self.messages.show_error(advice)
        self.viewer.say_if_starting(not (devices or self.worker.failure))
        absent = "No reconstruction process" if self.worker.failure else None
        self.status.show_rates(devices.get(panel.device.currentText(), absent))
