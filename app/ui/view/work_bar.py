"""The progress of the worker's jobs, and cancelling them."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from unlensed.app.common.result import verdict
from unlensed.app.ui.view.focus_bar import FocusBar
from unlensed.app.ui.view.viewer import Viewer
from unlensed.app.ui.widgets.controls import button
from unlensed.app.ui.widgets.layouts import row
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.client import Ticket, Worker
from unlensed.app.worker.process import Job, Update


class WorkBar(QWidget):
    told = Signal(str)
    paused = Signal()
    """The user has cancelled the reconstruction on show."""
    writing_changed = Signal()

    def __init__(self, viewer: Viewer, focus: FocusBar, worker: Worker, tasks: Tasks) -> None:
        super().__init__()
        self._viewer, self._focus, self._worker, self._tasks = viewer, focus, worker, tasks
        self._writing: list[Ticket] = []
        self._in_front = False
        """Whether the bar shows a job that the background waits for."""
        self.progress = QProgressBar(maximum=100)
        self.progress.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 22))
        self.cancel = button("Cancel", "Stop the work that the bar shows", self._cancel)
        row(self.progress, self.cancel, holder=self)
        for source in (viewer, focus):
            source.worked.connect(self._show_work)
        viewer.filler.progressed.connect(self._show_filling)
        self.cancel.setEnabled(False)
        self.hide()

    @property
    def is_writing(self) -> bool:
        return bool(self._writing)

    def write(
        self, make_job: Callable[[], Job], news: str, done: Callable[[Any], object] | None = None
    ) -> None:
        """Save or export, with progress and Cancel. Any `done` takes what the job gave."""

        def finished(given: Any) -> None:
            self.told.emit(news if done else _news(news, given))
            if done:
                done(given)

        def ended() -> None:
            self._writing.remove(ticket)
            self._show_work(None)
            self.writing_changed.emit()

        ticket = self._worker.submit(make_job, self._tasks.posting(self._show_work))
        self._writing.append(ticket)
        self._tasks.watch(ticket.future, finished, ended)
        self.writing_changed.emit()

    def _cancel(self) -> None:
        if self._writing:
            self._writing[0].cancel()
            return
        self._focus.cancel()
        if self._in_front:
            self._viewer.cancel(pause=True)
            self.paused.emit()
        else:
            self._viewer.filler.stop(for_good=True)

    def _show_work(self, update: Update | None) -> None:
        was_in_front, self._in_front = self._in_front, bool(update)
        if update:
            residual = "" if update.residual is None else f", residual {update.residual:.4f}"
            self._show(update.fraction, f"%p %{residual}")
        elif was_in_front:
            self._show(None, "")

    def _show_filling(self, fraction: float | None) -> None:
        if not self._in_front:
            self._show(fraction, "" if fraction is None else "Whole frame, %p %")

    def _show(self, fraction: float | None, text: str) -> None:
        self.cancel.setEnabled(fraction is not None)
        self.setVisible(fraction is not None)
        self.progress.setFormat(text)
        self.progress.setValue(round(100 * (fraction or 0)))


def _news(news: str, told: dict[str, Any] | list[str] | None) -> str:
    """With what a result's record, or an export's notes, warn of."""
    if isinstance(told, dict):
        told = [] if told["reliable"] else [verdict(False), *told["advice"][:1]]
    return " ".join([f"{news}.", *told]) if told else news
