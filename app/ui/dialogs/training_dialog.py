"""From runs to a network of one's own: a data set, training, and scores."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import Field
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QHBoxLayout,
    QListWidget,
    QPlainTextEdit,
    QProgressBar,
    QTableWidget,
    QTableWidgetItem,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from unlensed.app.common.errors import explain
from unlensed.app.learning import datasets
from unlensed.app.learning.evaluation import EvaluateJob
from unlensed.app.learning.training import SIMULATED, TrainJob
from unlensed.app.storage.files import unused_folder
from unlensed.app.ui.view.plots import Plot
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.file_dialogs import FOLDER, choose
from unlensed.app.ui.widgets.form import Form
from unlensed.app.ui.widgets.layouts import (
    Folded,
    add_to,
    keeping_room,
    resize_within_screen,
    row,
    scrolling,
)
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.ui.widgets.theme import ACCENT, MUTED
from unlensed.app.worker.client import Ticket, Worker
from unlensed.app.worker.process import Job, Update
from unlensed.reconstruction.networks.metadata import Shipped, read_metadata
from unlensed.reconstruction.training.settings import PatchSettings, TrainSettings
from unlensed.resources.settings import Settings

_METHODS = {"prior": "mldm-i", "prior-ii": "mldm-ii"}
_RUNS, _USUAL = "patches from these runs", ("network", "start", "steps", "labels")


class _Data(Settings):
    folder: Path = Field(
        title="Train on", description=f"A data set, a folder of pictures, or the word {SIMULATED}"
    )


class _Scored(Settings):
    folder: Path = Field(title="Data set", description="Its test part is scored")
    weights: Path | None = Field(
        None, title="Own weights", description="They are scored beside the shipped ones"
    )


class TrainingDialog(QDialog):
    """With a process of its own, so the live view goes on. Hiding it does not stop training."""

    weights_chosen = Signal(str, object)
    """A method, and the weights for it."""

    def __init__(
        self, parent: QWidget, tasks: Tasks, home: Callable[[], Path], device: Callable[[], str]
    ) -> None:
        super().__init__(parent)
        self._tasks, self._home, self._device = tasks, home, device
        self._ticket: Ticket | None = None
        self._weights: Path | None = None
        self._curve: tuple[list[float], list[float]] = [], []
        self.setWindowTitle("Train a network")
        resize_within_screen(self, 1080, 620)

    def build_pages(self) -> Iterator[None]:
        """With pauses for the event loop."""
        home = self._home
        self.kind = QComboBox()
        self.runs = QListWidget()
        self.patches = Form(PatchSettings)
        self.kind.addItems([_RUNS, *datasets.SIMULATED_SETS])
        self.runs.setFixedHeight(7 * self.fontMetrics().lineSpacing())
        add = button(
            "Add a run…",
            "",
            lambda: choose(
                self, "A run", FOLDER, lambda paths: self.add_run(paths[0]), str(home())
            ),
        )
        self._sources = [self.runs, row(add, button("Clear", "", self.runs.clear)), self.patches]
        yield
        self.data, self.scored = Form(_Data), Form(_Scored)
        self.usual = Form(TrainSettings, {"network": "istaholo", "start": "shipped"}, only=_USUAL)
        yield
        self.more = Form(
            TrainSettings,
            only={"batch", "stages", "channels", "learning_rate", "optimiser", "precision", "seed"},
        )
        yield
        self.build = button(
            "Make the data set",
            "In a new folder beside the runs",
            lambda: self._start(self._dataset),
            primary=True,
        )
        self.train = button(
            "Train",
            "In a new folder beside the runs",
            lambda: self._start(self._training),
            primary=True,
        )
        self.resume = button("Resume…", "Go on from a checkpoint", self._choose_checkpoint)
        self.evaluate = button(
            "Evaluate",
            "A table and a figure, in a new folder",
            lambda: self._start(self._evaluation),
            primary=True,
        )
        self.use = button("Use these weights", "In the live view", self._use)
        self.cancel = button(
            "Cancel",
            "Training keeps its checkpoint",
            lambda: self._ticket.cancel() if self._ticket else None,
        )
        self.progress = QProgressBar(maximum=100)
        self.log, self.scores = QPlainTextEdit(readOnly=True), QTableWidget()
        self.log.setPlaceholderText("Make a data set, train on it, and score the weights.")
        keeping_room(self.progress)
        self.scores.verticalHeader().hide()
        self.scores.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        yield
        plot, self._outcome = Plot(), QTabWidget()
        yield
        self._outcome.addTab(plot, "Loss")
        self._outcome.addTab(self.scores, "Scores")
        yield
        plot.setLabels(left="Loss", bottom="Per cent of the steps")
        plot.show_axes(False)
        plot.setXRange(0, 100)
        plot.setTitle("The curve shows here during training", color=MUTED)
        self._plot, self.loss_curve = plot, plot.plot(pen=ACCENT)
        self.tabs = QTabWidget()
        yield
        layout, right = QHBoxLayout(self), QVBoxLayout()
        layout.addWidget(self.tabs, 2)
        layout.addLayout(right, 3)
        for widget, stretch in (
            (self._outcome, 3),
            (self.log, 1),
            (row(self.progress, self.cancel, self.use), 0),
        ):
            right.addWidget(widget, stretch)
        starts = row(self.train, self.resume)
        pages: dict[str, list[QWidget]] = {
            "1 Data set": [self.kind, *self._sources, self.build],
            "2 Train": [self.data, self.usual, Folded("More", self.more), starts],
            "3 Evaluate": [self.scored, self.evaluate],
        }
        for title, contents in pages.items():
            yield
            self.tabs.addTab(page := scrolling(steady=True), title)
            (page.widget() or page).setContentsMargins(0, 8, 0, 0)
            add_to(page, *contents)
        yield
        self._worker = Worker(self._tasks.posting(self._say))
        self.kind.currentTextChanged.connect(self._show_state)
        self.usual.changed.connect(self._drop_unfit_start)
        self._show_state()

    @property
    def _from_runs(self) -> bool:
        return self.kind.currentIndex() == 0

    def add_run(self, path: Path) -> None:
        if not self.runs.findItems(str(path), Qt.MatchFlag.MatchExactly):
            self.runs.addItem(str(path))

    def end(self) -> None:
        self._worker.close()

    def _dataset(self) -> tuple[Job, Callable[[Any], None]]:
        sources, settings = [self.kind.currentText()], PatchSettings()
        if self._from_runs:
            sources = [self.runs.item(k).text() for k in range(self.runs.count())]
            settings = self.patches.value()
        if not sources:
            raise ValueError("add a run first")
        folder = unused_folder(self._home(), "dataset")

        def done(description: Any) -> None:
            self._say(f"{folder}: {datasets.summary(description)}")
            for form in (self.data, self.scored):
                form.fill("folder", folder)
            self.tabs.setCurrentIndex(1)

        return datasets.DatasetJob(tuple(sources), folder, settings, device=self._device()), done

    def _training(self) -> tuple[Job, Callable[[Any], None]]:
        settings = TrainSettings(
            **(dict(self.usual.value()) | self.more.value().model_dump(exclude_unset=True))
        )
        return TrainJob(
            self.data.value().folder,
            unused_folder(self._home(), "weights"),
            settings,
            self._device(),
        ), self._trained

    def _choose_checkpoint(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self._start(lambda: (TrainJob.resuming(paths[0], self._device()), self._trained))

        choose(self, "An unfinished training", FOLDER, chosen, str(self._home()))

    def _trained(self, weights: Path) -> None:
        self._weights = weights
        self.scored.fill("weights", weights)
        self._say(f"Weights: {weights}")
        self._show_state()

    def _evaluation(self) -> tuple[Job, Callable[[Any], None]]:
        scored = self.scored.value()
        folder = unused_folder(self._home(), "scores")
        weights = Path("shipped"), *filter(None, [scored.weights])
        return EvaluateJob(
            (scored.folder,), weights, folder, self._device()
        ), lambda table: self._show_scores(table, scored.folder.resolve().name, folder)

    def _show_scores(self, markdown: str, data_set: str, folder: Path) -> None:
        header, _, *rows = (
            [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
            for line in markdown.splitlines()
            if line.startswith("|")
        )
        self.scores.setColumnCount(len(header))
        self.scores.setRowCount(len(rows))
        self.scores.setHorizontalHeaderLabels(header)
        for number, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                item = QTableWidgetItem(cell.removeprefix(f"{data_set}, "))
                self.scores.setItem(number, column, item)
        self.scores.resizeColumnsToContents()
        self._outcome.setCurrentWidget(self.scores)
        self._say(f"The table and a figure are in {folder}")

    def _start(self, prepare: Callable[[], tuple[Job, Callable[[Any], None]]]) -> None:
        try:
            job, done = prepare()
        except (ValueError, OSError) as error:
            self._say(explain(error))
            return
        self._curve = [], []
        if isinstance(job, TrainJob):
            self._outcome.setCurrentIndex(0)
            self._plot.show_axes(True)
            self._plot.setTitle(None)

        def updated(update: Update) -> None:
            self.progress.setValue(round(100 * update.fraction))
            if isinstance(job, TrainJob) and update.residual is not None:
                self._curve[0].append(100 * update.fraction)
                self._curve[1].append(update.residual)
                self.loss_curve.setData(*self._curve, autoDownsample=True)

        def ended() -> None:
            if self._ticket and self._ticket.cancelled:
                self._say(
                    f"Stopped. Resume it from {job.folder}"
                    if isinstance(job, TrainJob)
                    else "Cancelled."
                )
            self._ticket = None
            self._show_state()

        self._ticket = self._worker.submit(lambda: job, self._tasks.posting(updated))
        self._tasks.watch(self._ticket.future, done, ended, self._say, owner=self)
        self._show_state()

    def _drop_unfit_start(self) -> None:
        """Only some networks have shipped weights to start from."""
        typed = self.usual.typed()
        network = typed.get("network") or "istaholo"
        if typed.get("start") == "shipped" and network not in get_args(Shipped):
            self.usual.fill("start", "")

    def _use(self) -> None:
        if self._weights:
            architecture = read_metadata(self._weights).architecture
            method = "mldm-ii" if architecture.channels == 6 else _METHODS.get(architecture.network)
            self.weights_chosen.emit(method or "istaholo", self._weights)

    def _say(self, text: str) -> None:
        self.log.appendPlainText(text)

    def _show_state(self) -> None:
        for widget in self._sources:
            widget.setVisible(self._from_runs)
        for widget in (self.build, self.train, self.resume, self.evaluate):
            widget.setEnabled(not self._ticket)
        self.cancel.setEnabled(bool(self._ticket))
        self.use.setEnabled(bool(self._weights))
        self.progress.setVisible(bool(self._ticket))
        self.progress.reset()
