"""What a method may carry from one live frame to the next, to start from its last answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

_FRAMES_A_LOOK = 16
_Found = TypeVar("_Found")
_carried: ContextVar[dict[str, Any] | None] = ContextVar("carried", default=None)


def carried() -> dict[str, Any] | None:
    """The method's own store while live frames are followed, and otherwise None."""
    return _carried.get()


def now_and_then(name: str, find: Callable[[], _Found]) -> _Found:
    """For what only a hand on the bench changes: live frames share one finding for a while."""
    store = {} if (live := carried()) is None else live
    found, age = store.get(name, (None, 0))
    found = found if age % _FRAMES_A_LOOK else find()
    store[name] = found, age + 1
    return cast(_Found, found)


@contextmanager
def following(store: dict[str, Any] | None) -> Iterator[None]:
    """Lend methods this store. Give the same one for as long as only the pixels change."""
    token = _carried.set(store)
    try:
        yield
    finally:
        _carried.reset(token)
