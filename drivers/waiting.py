"""Waits that Ctrl-C can end.

On Windows, Python sees Ctrl-C only once a wait for a lock, event, future or thread has returned.
So a wait that may be long, on a thread that may be the main one, is made of short ones.
"""

import time
from concurrent.futures import Future
from contextlib import suppress
from threading import Event
from typing import TypeVar

_SLICE_S = 0.05

_Result = TypeVar("_Result")


def result_of(future: Future[_Result]) -> _Result:
    """As `future.result()`."""
    while not future.done():
        with suppress(TimeoutError):  # the work's own error is returned here, not raised
            future.exception(_SLICE_S)
    return future.result()


def is_set_within(event: Event, seconds: float) -> bool:
    """As `event.wait(seconds)`."""
    deadline = time.monotonic() + seconds
    while (left_s := deadline - time.monotonic()) > _SLICE_S:
        if event.wait(_SLICE_S):
            return True
    return event.wait(max(left_s, 0))
