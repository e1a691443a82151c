"""Keeping slow work off the event loop."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from unlensed.app.common.errors import explain, is_expected
from unlensed.app.worker.client import WorkerLost
from unlensed.drivers.device import Cancelled

_Value = TypeVar("_Value")
_SLICE_S = 0.004


def styled(dialog: QWidget) -> Iterator[None]:
    """Style and measure its widgets one by one, which showing it would do all at once."""
    for child in reversed(dialog.findChildren(QWidget) if isValid(dialog) else []):
        yield
        if isValid(child):
            child.sizeHint()


class Tasks(QObject):
    """Every callback runs on the event loop. An error that nobody asks for goes to `failed`."""

    failed = Signal(str)
    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._threads = ThreadPoolExecutor(8, thread_name_prefix="task")
        self._closed = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def run(
        self,
        work: Callable[[], Any],
        done: Callable[[Any], object] = lambda result: None,
        ended: Callable[[], object] = lambda: None,
        failed: Callable[[str], object] | None = None,
        owner: QObject | None = None,
    ) -> None:
        self.watch(self._threads.submit(work), done, ended, failed, owner)

    def watch(
        self,
        future: Future[Any],
        done: Callable[[Any], object] = lambda result: None,
        ended: Callable[[], object] = lambda: None,
        failed: Callable[[str], object] | None = None,
        owner: QObject | None = None,
    ) -> None:
        """`ended` is called first, whatever the outcome. Cancelling is not a failure.

        Nothing is called if `owner` has been deleted by then.
        """

        def settle() -> None:
            if not isValid(owner or self):
                return
            ended()
            if future.cancelled():
                return
            if not (error := future.exception()):
                done(future.result())
            elif not isinstance(error, Cancelled | WorkerLost):  # the worker reports its own loss
                if not is_expected(error):
                    logging.getLogger(__name__).error("A task failed", exc_info=error)
                (failed or self.failed.emit)(explain(error))

        # A future keeps its callbacks, which would keep whole frames until the cycle collector ran.
        once = [settle]
        future.add_done_callback(lambda _: self.post(once.pop()))

    def in_slices(self, work: Iterator[None], done: Callable[[], object]) -> None:
        """For work that must be on the event loop, such as making many widgets: it yields often."""

        def go_on() -> None:
            end = time.monotonic() + _SLICE_S
            is_done = not any(time.monotonic() > end for _ in work)
            QTimer.singleShot(1, self, lambda: self._call(done if is_done else go_on))

        QTimer.singleShot(1, self, lambda: self._call(go_on))

    def show(self, dialog: QWidget) -> None:
        """A new one, after the event loop has had a turn."""
        self.in_slices(styled(dialog), lambda: dialog.show() if isValid(dialog) else None)

    def post(self, call: Callable[[], object]) -> None:
        """From any thread."""
        if not self._closed:
            self._posted.emit(call)

    def posting(self, call: Callable[[_Value], object]) -> Callable[[_Value], None]:
        """`call`, for another thread to use."""
        return lambda value: self.post(lambda: call(value))

    def close(self) -> None:
        """Waits for the work in hand, and drops its callbacks."""
        self._closed = True
        self._threads.shutdown(cancel_futures=True)

    def _call(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()
