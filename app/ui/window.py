"""The main window: lays the panels out and joins them."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QMainWindow,
    QPushButton,
    QSlider,
    QSplitter,
    QVBoxLayout,
    QWidget,
)

from unlensed.app.bench.profile_files import load_profile, own_profile_path
from unlensed.app.common.errors import explain
from unlensed.app.common.folders import config_folder
from unlensed.app.ui.actions import Actions
from unlensed.app.ui.added_panels import add_panels
from unlensed.app.ui.bench.bench_panel import BenchPanel
from unlensed.app.ui.bench.camera_panel import CameraPanel
from unlensed.app.ui.bench.plates_panel import PlatesPanel
from unlensed.app.ui.bench.record_panel import RecordPanel
from unlensed.app.ui.bench.session import Session
from unlensed.app.ui.bench.stage_panel import StagePanel
from unlensed.app.ui.menus import Menus
from unlensed.app.ui.model.recent import Recent
from unlensed.app.ui.pages import fill_pages
from unlensed.app.ui.runs.opened_panel import OpenedPanel
from unlensed.app.ui.runs.runs_browser import RunsBrowser
from unlensed.app.ui.runs.source_bar import SourceBar
from unlensed.app.ui.runs.source_switch import SourceSwitch
from unlensed.app.ui.view.display_bar import DisplayBar
from unlensed.app.ui.view.finer_offer import FinerOffer
from unlensed.app.ui.view.focus_bar import FocusBar
from unlensed.app.ui.view.notes import Notes
from unlensed.app.ui.view.panes import Panes
from unlensed.app.ui.view.reconstruction_panel import ReconstructionPanel
from unlensed.app.ui.view.ruler_panel import RulerPanel
from unlensed.app.ui.view.saving_panel import SavingPanel
from unlensed.app.ui.view.status_bar import StatusBar
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.view.work_bar import WorkBar
from unlensed.app.ui.widgets.collector import Collector
from unlensed.app.ui.widgets.layouts import resize_within_screen
from unlensed.app.ui.widgets.message_bar import MessageBar
from unlensed.app.ui.widgets.steps import Step, Steps
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.ui.workspace import Workspace
from unlensed.app.worker.client import Worker
from unlensed.reconstruction.core.gpus import unused_gpu_advice

_WELCOME = "This bench is simulated. Try Record, or go to Set up for another one, or for your own."
_CANCELLED = "Cancelled. To reconstruct again, move the view or change a setting."


class Window(QMainWindow):
    def __init__(self, bench: str | Path | None = None) -> None:
        super().__init__()
        self.collector = Collector(self, lambda: self.session.is_streaming)
        self.setWindowTitle("Unlensed")
        self.setAcceptDrops(True)
        settings_file = str(config_folder() / "window.ini")
        self._remembered = QSettings(settings_file, QSettings.Format.IniFormat, self)
        self.recent = Recent(self._remembered.value("recent"))
        self.tasks = Tasks(self)
        self.worker = Worker(self.tasks.posting(self._worker_lost))
        self.session = Session(self, self.tasks, bench)
        self._make_panels()
        self.tools = Actions(self)
        self.menus = Menus(self)
        self._lay_out()
        self._join()
        self._show_state()
        self.grab()  # the first painting renders every glyph, so do it before the event loop runs
        self.toggle_connection()
        if not (bench or own_profile_path().exists() or self.recent.entries):
            self.messages.show_news(_WELCOME)

    def toggle_connection(self) -> None:
        if self.session.bench:
            self.source.freeze()
            self.session.disconnect_bench()
        else:
            self.use_bench(self.session.bench_name)

    def use_bench(self, name: str | Path | None) -> None:
        """The profile is read anew each time, so that edits to it count."""
        self.messages.clear()
        self.viewer.model.forget_focus()
        self.focus_bar.plot.forget()
        self.session.bench_name = name
        if self.source.is_bench:
            self.viewer.show_nothing("")
        try:
            self.session.connect_bench(load_profile(name))
        except (ValueError, OSError) as error:
            self.messages.show_error(explain(error))
            self.session.disconnect_bench()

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
        self._remembered.setValue("colours", self.display_bar.colours.currentText())
        self._remembered.setValue("recent", self.recent.to_store())
        self._remembered.sync()
        event.accept()

    def _make_panels(self) -> None:
        session, worker, tasks = self.session, self.worker, self.tasks
        self.panes, self.steps = Panes(), Steps()
        self.messages = MessageBar(self.panes)
        self.viewer = viewer = Viewer(self.panes, worker, tasks)
        self.bench_panel = BenchPanel(session)
        self.camera_panel = CameraPanel(session, viewer)
        self.stage_panel = StagePanel(session)
        self.plates_panel = PlatesPanel(session, viewer)
        self.record_panel = RecordPanel(session, self._remembered)
        self.opened_panel = opened = OpenedPanel(viewer.model, tasks)
        runs_folder = self.record_panel.typed_folder
        self.browser = RunsBrowser(tasks, runs_folder)
        self.focus_bar = FocusBar(viewer, worker, tasks)
        self.display_bar = DisplayBar(viewer, tasks)
        self.notes = Notes(viewer)
        self.finer_offer = FinerOffer(viewer)
        self.ruler_panel = RulerPanel(viewer)
        self.reconstruction_panel = methods = ReconstructionPanel(viewer, tasks)
        self.work = WorkBar(viewer, self.focus_bar, worker, tasks)
        self.saving = SavingPanel(viewer, methods, self.ruler_panel, self.work, tasks, runs_folder)
        self.source = SourceSwitch(session, opened, viewer, self.focus_bar, self.messages)
        self.source_bar = SourceBar(session, self.source, opened)
        self.status = StatusBar(viewer)

    def _lay_out(self) -> None:
        fill_pages(self)
        self.workspace = Workspace(
            window=self,
            tasks=self.tasks,
            worker=self.worker,
            session=self.session,
            viewer=self.viewer,
            opened=self.opened_panel,
            work=self.work,
            messages=self.messages,
            steps=self.steps,
            add_tool=self.menus.add_tool,
            runs_folder=self.record_panel.typed_folder,
            open_paths=self.open_paths,
            source=self.source.stored,
        )
        add_panels(self.workspace)
        column, foot = QVBoxLayout(views := QWidget()), QHBoxLayout()
        column.setContentsMargins(4, 6, 8, 2)
        column.setSpacing(4)
        for widget in (self.panes, self.source_bar, self.focus_bar, self.display_bar):
            column.addWidget(widget, widget is self.panes)
        column.addLayout(foot)
        foot.addWidget(self.notes, 1)
        foot.addWidget(self.work, alignment=Qt.AlignmentFlag.AlignTop)
        self.sides = QSplitter(childrenCollapsible=False)
        self.sides.addWidget(self.steps)
        self.sides.addWidget(views)
        self.sides.setStretchFactor(1, 1)
        self.sides.setSizes([1, 10_000])
        self.setCentralWidget(self.sides)
        for child in self.findChildren(QWidget):
            child.setAcceptDrops(False)  # or a file dropped there would not reach the window
        self.setStatusBar(self.status)
        resize_within_screen(self, 1340, 700)
        for key, restore in (("window", self.restoreGeometry), ("sides", self.sides.restoreState)):
            if isinstance(state := self._remembered.value(key), QByteArray):
                restore(state)
        self.display_bar.colours.setCurrentText(str(self._remembered.value("colours")))

    def _join(self) -> None:
        session, messages, opened = self.session, self.messages, self.opened_panel
        self.tasks.failed.connect(messages.show_error)
        for teller in (session, self.work):
            teller.told.connect(messages.show_news)
        # An error is about the last thing that the user tried.
        for button in self.findChildren(QPushButton):
            button.pressed.connect(messages.clear_error)
        for entry in self.findChildren(QLineEdit):
            entry.textEdited.connect(messages.clear_error)
        for choice in self.findChildren(QComboBox):
            choice.activated.connect(messages.clear_error)
        for tick in self.findChildren(QCheckBox):
            tick.pressed.connect(messages.clear_error)
        for slider in self.findChildren(QSlider):
            slider.actionTriggered.connect(messages.clear_error)
        for signal in (session.changed, self.source.switched):
            signal.connect(self._show_state)
        for signal in (session.recorded, self.work.told):
            signal.connect(self.browser.refresh)
        session.recorded.connect(
            lambda: self.recent.add([run]) if (run := session.last_run) else None
        )
        session.recording.connect(self.viewer.prepare)
        opened.opening.connect(lambda: self.recent.add(opened.paths))
        self.source.needs_input.connect(lambda: self.steps.go(Step.LOOK))
        self.work.paused.connect(lambda: self.notes.say(_CANCELLED))
        self.browser.chosen.connect(self.open_paths)
        self.bench_panel.chosen.connect(self.use_bench)
        timer = QTimer(self, interval=250)
        timer.timeout.connect(self._show_rates)
        timer.start()

    def _worker_lost(self, reason: str) -> None:
        mended = not (self.worker.failure or self.worker.ran_out_of_memory)
        self.messages.show_error(f"{reason}. Recording is not affected", mended=mended)
        if not self.viewer.picture:
            self.viewer.show_no_picture()
        if self.worker.ran_out_of_memory:  # the same job would exhaust it again
            self.viewer.cancel(pause=True)
        else:
            self.viewer.refresh()

    def _show_state(self) -> None:
        session, on_bench = self.session, self.source.is_bench
        profile = session.bench.profile if session.bench else None
        self.opened_panel.setVisible(not on_bench)
        self.camera_panel.setVisible(on_bench)
        self.stage_panel.setVisible(on_bench and bool(profile and profile.stage))
        self.plates_panel.setVisible(self.plates_panel.applies)
        name = profile.name if profile else "Not connected"
        self.status.activity.setText(f"{session.activity}…" if session.activity else name)
        self.setWindowTitle(f"{name if on_bench else self.opened_panel.name} – Unlensed")

    def _show_rates(self) -> None:
        scene = self.viewer.scene
        profile = self.source.is_bench and self.session.bench and self.session.bench.profile
        self.menus.simulated.setVisible(
            bool(scene.origin["simulated"] if scene else profile and profile.simulated)
        )
        devices, panel = self.worker.devices, self.reconstruction_panel
        if len(devices) > panel.device.count():
            panel.offer_devices(list(devices))
            if advice := unused_gpu_advice():
                self.messages.show_error(advice)
        self.viewer.say_if_starting(not (devices or self.worker.failure))
        absent = "No reconstruction process" if self.worker.failure else None
        self.status.show_rates(devices.get(panel.device.currentData(), absent))
