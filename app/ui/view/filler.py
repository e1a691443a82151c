"""Has the whole frame solved in the background, once the part in view is done."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer, Signal

from unlensed.app.ui.model import jobs
from unlensed.app.ui.model.view_model import ViewModel
from unlensed.app.ui.widgets.tasks import Tasks
from unlensed.app.worker.client import Worker
from unlensed.app.worker.jobs import FillJob, FillStateJob
from unlensed.app.worker.kept import FillState
from unlensed.app.worker.process import Job

_REST_MS = 400  # so that it does not start between two moves of a slider
_POLL_MS = 200


class Filler(QObject):
    progressed = Signal(object)
    """The fraction done, or None once the work has ended."""
    filled = Signal()

    def __init__(self, parent: QObject, model: ViewModel, worker: Worker, tasks: Tasks) -> None:
        super().__init__(parent)
        self._model, self._worker, self._tasks = model, worker, tasks
        self.is_filling = False
        self._tried: object = None
        """What was last filled in. If that failed, or its result was dropped, once is enough."""
        self._turn = 0
        self._rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(self._start)
        self._poll = QTimer(self, singleShot=True, interval=_POLL_MS)
        self._poll.timeout.connect(lambda: self._ask(FillStateJob))

    @property
    def is_busy(self) -> bool:
        return self.is_filling or self._rest.isActive()

    def start_soon(self) -> None:
        if self._model.needs_filling and self._tried != jobs.wanted(self._model):
            self._rest.start()

    def follow(self) -> None:
        """Stop, if what is being filled in is no longer wanted."""
        self._rest.stop()
        if self._tried is not None and self._tried != jobs.wanted(self._model):
            self.stop()

    def stop(self, *, for_good: bool = False) -> None:
        """`for_good` keeps it from starting again on the same results."""
        self._rest.stop()
        self._tried = self._tried if for_good else None
        if self.is_filling:
            self._worker.submit(FillJob)
            self._end()

    def _start(self) -> None:
        if self._model.needs_filling:
            self._tried, self.is_filling = jobs.wanted(self._model), True
            self._ask(jobs.fill_job(self._model))

    def _ask(self, make_job: Callable[[], Job]) -> None:
        turn, future = self._turn, self._worker.submit(make_job).future

        def settled() -> None:
            if turn != self._turn:
                return
            failed = future.cancelled() or future.exception()
            state: FillState = FillState(ended=True) if failed else future.result()
            if not state.ended:
                self.progressed.emit(state.fraction)
                self._poll.start()
                return
            self._end()
            if state.fault:
                self._tasks.failed.emit(f"only the part in view could be solved: {state.fault}")
            elif not failed:
                self.filled.emit()

        self._tasks.watch(future, ended=settled)

    def _end(self) -> None:
        self._turn += 1
        self._poll.stop()
        self.is_filling = False
        self.progressed.emit(None)
