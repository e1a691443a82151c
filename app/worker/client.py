"""The window's side of the reconstruction process."""

import multiprocessing
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from typing import Any

from unlensed.app.worker.process import CANCEL, Job, Update, serve
from unlensed.app.worker.slots import Receiver, Sender
from unlensed.drivers.device import Cancelled

_POLL_S = 0.02
_FAILED_STARTS = 3
_KILLED = "the reconstruction process was killed or crashed"


class JobFailed(ValueError):
    pass


class WorkerLost(OSError):
    pass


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
        """What `auto`, `cpu` and each card are. Empty while the process is starting."""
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
                ticket.future.set_exception(WorkerLost("the reconstruction process is not running"))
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

    def _supervise(self) -> None:
        failed_starts = 0
        with closing(Sender()) as outbox:
            while not self._closed:
                try:
                    self._run_process(outbox)
                except WorkerLost as error:
                    failed_starts = 0 if self.devices else failed_starts + 1
                    self.devices = {}
                    if not self._closed:
                        self._closed = failed_starts == _FAILED_STARTS
                        sequel = "cannot be restarted" if self._closed else "was restarted"
                        self._on_lost(f"{error}, and {sequel}")
        with self._changed:
            for ticket in self._waiting:
                ticket.cancel()

    def _run_process(self, outbox: Sender) -> None:
        context = multiprocessing.get_context("spawn")
        inbox = Receiver()
        self._pipe, far_end = context.Pipe()
        process = context.Process(
            target=serve, args=(far_end,), name="unlensed-worker", daemon=True
        )
        process.start()
        far_end.close()
        self.pid = process.pid
        try:
            _, (devices, packet) = self._receive(None)
            inbox.unpack(packet, copy=True)
            self.devices = devices
            while ticket := self._next_ticket(process):
                if ticket.future.set_running_or_notify_cancel():
                    self._run_job(ticket, outbox, inbox)
        finally:
            self._pipe.close()
            process.join(1 if self.devices else 0)  # time to remove a half-written result
            process.kill()
            process.join()
            inbox.close(unlink=True)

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
            outcome, value = message[0], inbox.unpack(message[1], copy=True)
            if outcome == "exhausted":
                raise WorkerLost("the reconstruction process ran out of memory")
            if outcome != "done":
                raise Cancelled("cancelled") if outcome == "cancelled" else JobFailed(value)
            ticket.future.set_result(value)
        except Exception as error:
            ticket.future.set_exception(error)
            if isinstance(error, WorkerLost):
                raise

    def _send(self, message: object) -> None:
        try:
            self._pipe.send(message)
        except OSError:
            raise WorkerLost(_KILLED) from None

    def _receive(self, ticket: Ticket | None) -> Any:
        try:
            while not self._closed:
                if ticket and ticket.cancelled:
                    self._pipe.send(CANCEL)
                    ticket = None
                if self._pipe.poll(_POLL_S):
                    return self._pipe.recv()
        except (EOFError, OSError):
            pass
        raise WorkerLost(_KILLED)
