"""What a method may carry from one live frame to the next, to start from its last answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_carried: ContextVar[dict[str, Any] | None] = ContextVar("carried", default=None)


def carried() -> dict[str, Any] | None:
    """The method's own store while live frames are followed, and otherwise None."""
    return _carried.get()


@contextmanager
def following(store: dict[str, Any] | None) -> Iterator[None]:
    """Lend methods this store. Give the same one for as long as only the pixels change."""
    token = _carried.set(store)
    try:
        yield
    finally:
        _carried.reset(token)
