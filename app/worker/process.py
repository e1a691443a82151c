"""The reconstruction process. A native crash or a lack of memory ends it, and nothing else."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, NoReturn, Protocol

from unlensed.app.common.errors import explain, is_expected, is_out_of_memory
from unlensed.app.common.log import start_log
from unlensed.app.worker.kept import KEPT
from unlensed.app.worker.slots import Packet, Receiver, Sender
from unlensed.drivers.device import Cancelled
from unlensed.reconstruction.core.host import tune_process
from unlensed.reconstruction.result import Image, Monitor, Reconstruction, Step

CANCEL = "cancel"
_UPDATE_S, _PICTURE_S = 0.1, 0.7


class Job(Protocol):
    """Picklable. It may also have `picture(so_far)`, which turns work in hand into a result, and
    `first_picture()`, which may give one at once."""

    def run(self, monitor: Monitor) -> Any: ...


@dataclass(frozen=True)
class Update:
    fraction: float
    residual: float | None
    picture: Any = None
    is_first: bool = False


def serve(pipe: Connection) -> NoReturn:
    """Say `ready` or `failed`.

    Then answer each job with updates, and with `done`, `cancelled`, `failed` or `exhausted`.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the window's to handle
    tune_process()
    start_log(rotate=False)
    # The pipe closes when the window does, however that comes about.
    with (
        closing(Receiver()) as inbox,
        closing(Sender()) as outbox,
        suppress(EOFError, ConnectionError),
    ):
        greeting = _greeting(outbox)
        # The camera and the window come first. Any earlier, a busy machine would delay the start.
        if hasattr(os, "nice"):
            os.nice(5)
        pipe.send(greeting)
        while greeting[0] == "ready":
            if (packet := pipe.recv()) == CANCEL:  # for a job that had ended anyway
                continue
            pipe.send(answer := _attempt(packet, inbox, outbox, pipe))
            if answer[0] == "exhausted":  # only a new process is sure to have its memory back
                pipe.recv()
    # At this priority on a busy machine, Python would take seconds to take torch apart.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(0)


def _greeting(outbox: Sender) -> tuple[str, Any]:
    try:
        from unlensed.reconstruction.core.compute import available_devices

        return "ready", (available_devices(), outbox.pack(None))
    except Exception as error:
        logging.getLogger(__name__).exception("The reconstruction process cannot start")
        return "failed", explain(error)


def _attempt(packet: Packet, inbox: Receiver, outbox: Sender, pipe: Connection) -> tuple[str, Any]:
    """Only a result goes by shared memory, so that a lack of it can be reported."""
    try:
        job: Job = inbox.unpack(packet, copy=False)
        with KEPT.in_foreground():
            if first := getattr(job, "first_picture", lambda: None)():
                pipe.send(("update", Update(0, None, first, is_first=True)))
            return "done", outbox.pack(job.run(_monitor(pipe, getattr(job, "picture", None))))
    except Cancelled:
        return "cancelled", None
    except (EOFError, ConnectionError):
        raise
    except Exception as error:
        if not is_expected(error):
            logging.getLogger(__name__).exception("A job failed")
        return "exhausted" if is_out_of_memory(error) else "failed", explain(error)


def _monitor(pipe: Connection, draw: Callable[[Reconstruction | Image], Any] | None) -> Monitor:
    update_due = picture_due = time.monotonic() + _UPDATE_S
    residual = None

    def monitor(step: Step) -> None:
        nonlocal update_due, picture_due, residual
        if pipe.poll() and pipe.recv() == CANCEL:
            raise Cancelled
        now, picture = time.monotonic(), None
        residual = residual if step.residual is None else step.residual
        if draw and step.so_far and now >= picture_due:
            picture = draw(step.so_far())
            picture_due = now + max(_PICTURE_S, 5 * (time.monotonic() - now))
        if picture is not None or now >= update_due:
            pipe.send(("update", Update(step.fraction, residual, picture)))
            update_due = now + _UPDATE_S

    return monitor
