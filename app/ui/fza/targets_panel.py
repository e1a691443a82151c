"""A list of pictures to show on the bench's display and to record."""

from pathlib import Path
from threading import Event

from pydantic import Field
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGroupBox, QListWidget

from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.screen import show_on_screen
from unlensed.app.bench.targets import PICTURES, pictures_in, read_target
from unlensed.app.common.quantities import counted
from unlensed.app.experiment.targets import check_has_screen, record_targets
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.app.runs.plan import Plan
from unlensed.app.storage.files import unused_folder
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.file_dialogs import FILES, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.labels import caption
from unlensed.app.ui.widgets.layouts import form_layout, row
from unlensed.app.ui.workspace import Workspace
from unlensed.resources.settings import Settings

_ROWS_SHOWN = 5


class _Exposures(Settings):
    colour: bool = Field(
        True, title="In colour", description="Three exposures, which a colour camera does not need"
    )
    auto_exposure: bool = Field(True, title="Choose the exposure for each target")


class TargetsPanel(QGroupBox):
    recorded = Signal(object)
    """The folder that holds a run for each target."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("A list of targets")
        self._workspace, self._session = workspace, workspace.session
        self._paths: list[Path] = []
        self.names = QListWidget()
        self.names.setFixedHeight((_ROWS_SHOWN + 1) * self.fontMetrics().lineSpacing())
        self.form = Form(_Exposures, captions=False)
        self.add = button("Add…", "Pictures to show on the display", self._choose)
        self.remove = button("Remove", "Take the chosen one off the list", self._remove)
        self.show_one = button("Show", "Put the chosen one on the display", self._show)
        self.start = button(
            "Record all", "Show each in turn, and record a run of it", self._record, primary=True
        )
        layout = form_layout(self)
        layout.addRow(
            caption("The display shows each picture in turn, and each run keeps its own.")
        )
        layout.addRow(self.names)
        layout.addRow(row(self.add, self.remove, self.show_one))
        layout.addRow(self.form)
        layout.addRow(self.start)
        self.names.currentRowChanged.connect(lambda: self._show_state())
        self._session.changed.connect(self._show_state)
        self._show_state()

    def add_pictures(self, paths: list[Path]) -> None:
        self._paths += (found := pictures_in(paths))
        self.names.addItems([path.name for path in found])
        self.names.setCurrentRow(len(self._paths) - 1)

    def _choose(self) -> None:
        kinds = f"Pictures ({' '.join(f'*{suffix}' for suffix in PICTURES)})"
        choose(self, "Targets", FILES, self.add_pictures, kinds=kinds)

    def _remove(self) -> None:
        del self._paths[chosen := self.names.currentRow()]
        self.names.takeItem(chosen)
        self._show_state()

    def _show(self) -> None:
        session, path = self._session, self._paths[self.names.currentRow()]

        def show(bench: Bench, cancel: Event) -> None:
            check_has_screen(bench)
            show_on_screen(bench, read_target(path))
            bench.switch_light(True)
            session.light_on = True
            session.tasks.post(lambda: session.set_live(True))

        session.take("Showing a target", show)

    def _record(self) -> None:
        session, paths, chosen = self._session, list(self._paths), self.form.value()
        folder = unused_folder(self._workspace.runs_folder(), "targets")

        def starting(acquisition: Acquisition, number: int, count: int) -> None:
            session.acquisition = acquisition  # for Stop
            session.activity = f"Recording target {number} of {count}"
            session.tasks.post(session.changed.emit)

        def done(runs: list[Path]) -> None:
            session.last_run = runs[-1]
            self._workspace.open_paths(runs[-1:])
            session.told.emit(
                f"Recorded {counted(len(runs), 'target')} in {folder}. Compare on Publish."
            )
            self.recorded.emit(folder)

        def record(bench: Bench, cancel: Event) -> None:
            is_mono = not (bench.camera.latest and bench.camera.latest.bayer)
            try:
                runs = record_targets(
                    bench,
                    paths,
                    Plan(colour=chosen.colour and is_mono),
                    folder,
                    auto_exposure=chosen.auto_exposure,
                    cancel=cancel,
                    starting=starting,
                )
            finally:
                session.acquisition = None
            session.tasks.post(lambda: done(runs))

        session.recording.emit()
        session.take("Recording targets", record)

    def _show_state(self) -> None:
        bench, idle = self._session.bench, not self._session.activity
        self.setHidden(not (bench and isinstance(bench.profile.setup, FzaBench)))
        for widget in (self.remove, self.show_one):
            widget.setEnabled(idle and 0 <= self.names.currentRow() < len(self._paths))
        self.start.setEnabled(idle and bool(self._paths))
