"""The window's side of the reconstruction process."""

import logging
import math
import multiprocessing
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from typing import Any

from unlensed.app.common.errors import explain
from unlensed.app.worker.process import CANCEL, Job, Update, serve
from unlensed.app.worker.slots import Receiver, Sender
from unlensed.drivers.device import Cancelled

_POLL_S = 0.02
_FAILED_STARTS = 3
_START_S = 300  # loading torch for the first time, past a virus scanner, can take minutes
_KILLED = "the reconstruction process was killed or crashed"


class JobFailed(ValueError):
    pass


class WorkerLost(OSError):
    """The worker has reported it to `on_lost`."""


class WorkerExhausted(WorkerLost):
    """The process ran out of memory."""


class WorkerUnavailable(OSError):
    """The process cannot start, so no job will run."""


@dataclass(eq=False)
class Ticket:
    make_job: Callable[[], Job]
    on_update: Callable[[Update], None]
    skippable: bool
    future: Future[Any] = field(default_factory=Future)
    cancelled: bool = False

    def cancel(self) -> None:
        """Also while it runs; its future then fails with `Cancelled`."""
        self.cancelled = True
        self.future.cancel()


class Worker:
    """Runs one job at a time, and starts the process anew whenever it dies.

    Jobs are made, and callbacks are called, on a thread of its own, so no caller waits for a copy.
    """

    def __init__(self, on_lost: Callable[[str], None] = lambda reason: None) -> None:
        self.devices: dict[str, str] = {}
        """What `auto`, `cpu` and each GPU are. Empty while the process is starting."""
        self.failure: str | None = None
        """Why the process cannot start, once that is certain."""
        self.ran_out_of_memory = False
        """Whether that is why the process was last lost."""
        self.pid: int | None = None
        self._on_lost = on_lost
        self._waiting: deque[Ticket] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._supervise, name="worker", daemon=True)
        self._thread.start()

    def submit(
        self,
        make_job: Callable[[], Job],
        on_update: Callable[[Update], None] = lambda update: None,
        *,
        skippable: bool = False,
    ) -> Ticket:
        """A skippable job waits behind all others, and is dropped when a newer one comes."""
        ticket = Ticket(make_job, on_update, skippable)
        with self._changed:
            if self._closed:
                self._refuse(ticket)
                return ticket
            spare = self._waiting.pop() if self._waiting and self._waiting[-1].skippable else None
            self._waiting.append(ticket)
            if spare and skippable:
                spare.cancel()
            elif spare:
                self._waiting.append(spare)
            self._changed.notify()
        return ticket

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _refuse(self, ticket: Ticket) -> None:
        if not self.failure:
            ticket.cancel()
        elif ticket.future.set_running_or_notify_cancel():
            ticket.future.set_exception(WorkerUnavailable(self.failure))

    def _supervise(self) -> None:
        failed_starts = 0
        with closing(Sender()) as outbox:
            while not self._closed:
                try:
                    self._run_process(outbox)
                except Exception as error:  # nothing else would ever answer the jobs
                    was_ready, self.devices = bool(self.devices), {}
                    failed_starts = 0 if was_ready else failed_starts + 1
                    if self._closed:
                        break
                    self.ran_out_of_memory = isinstance(error, WorkerExhausted)
                    if was_ready:
                        self._on_lost(f"{explain(error)}, and was restarted")
                    elif failed_starts == _FAILED_STARTS or isinstance(error, TimeoutError):
                        self._give_up(error)
        with self._changed:
            while self._waiting:
                self._refuse(self._waiting.popleft())

    def _give_up(self, error: Exception) -> None:
        self.failure = f"the reconstruction process cannot start: {explain(error).rstrip('.')}"
        self._closed = True
        logging.getLogger(__name__).error(self.failure)
        self._on_lost(self.failure)

    def _run_process(self, outbox: Sender) -> None:
        context, inbox = multiprocessing.get_context("spawn"), Receiver()
        with ExitStack() as cleanup:
            cleanup.callback(inbox.close, unlink=True)
            self._pipe, far_end = context.Pipe()
            cleanup.callback(self._pipe.close)
            process = context.Process(
                target=serve, args=(far_end,), name="unlensed-worker", daemon=True
            )
            with far_end:
                process.start()
            cleanup.callback(self._end, process)
            self.pid = process.pid
            devices, packet = self._greeting(process)
            inbox.unpack(packet, copy=True)
            self.devices = devices
            while ticket := self._next_ticket(process):
                if ticket.future.set_running_or_notify_cancel():
                    self._run_job(ticket, outbox, inbox)

    def _greeting(self, process: BaseProcess) -> Any:
        try:
            outcome, value = self._receive(None, time.monotonic() + _START_S)
        except WorkerLost:
            process.join(0 if self._closed else 30)
            raise WorkerLost(_ending(process.exitcode)) from None
        if outcome != "ready":
            raise WorkerLost(value)
        return value

    def _end(self, process: BaseProcess) -> None:
        self._pipe.close()
        process.join(1 if self.devices else 0)  # time to remove a half-written result
        process.kill()
        process.join()

    def _next_ticket(self, process: BaseProcess) -> Ticket | None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed, 0.2)
                if self._closed or self._waiting:
                    return None if self._closed else self._waiting.popleft()
            if not process.is_alive():
                raise WorkerLost(_KILLED)

    def _run_job(self, ticket: Ticket, outbox: Sender, inbox: Receiver) -> None:
        try:
            self._send(outbox.pack(ticket.make_job()))
            while (message := self._receive(ticket))[0] == "update":
                ticket.on_update(message[1])
            outcome, value = message
            if outcome == "exhausted":
                raise WorkerExhausted("the reconstruction process ran out of memory")
            if outcome != "done":
                raise Cancelled("cancelled") if outcome == "cancelled" else JobFailed(value)
            ticket.future.set_result(inbox.unpack(value, copy=True))
        except Exception as error:
            ticket.future.set_exception(error)
            if isinstance(error, WorkerLost):
                raise

    def _send(self, message: object) -> None:
        try:
            self._pipe.send(message)
        except OSError:
            raise WorkerLost(_KILLED) from None

    def _receive(self, ticket: Ticket | None, deadline: float = math.inf) -> Any:
        with suppress(EOFError, OSError):
            while not self._closed and time.monotonic() < deadline:
                if ticket and ticket.cancelled:
                    self._pipe.send(CANCEL)
                    ticket = None
                if self._pipe.poll(_POLL_S):
                    return self._pipe.recv()
        if time.monotonic() >= deadline:
            raise TimeoutError(f"it was not ready after {_START_S:g} s")
        raise WorkerLost(_KILLED)


def _ending(status: int | None) -> str:
    """Of a process that said nothing. Windows documents its codes in hexadecimal."""
    if status is None:
        return "it does not answer"
    if status < 0:
        return f"it was ended by a signal ({signal.strsignal(-status)})"
    if status > 255:
        return f"it crashed with the code 0x{status:X}"
    return f"it ended with status {status}, and any error is in the terminal"
