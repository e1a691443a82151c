"""Errors as users see them."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from unlensed.app.common.quantities import split_name
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.reconstruction.core.gpus import gpu_failure


def explain(error: BaseException) -> str:
    """Any error as one line for a user."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        where = _key(first["loc"])
        if first["type"] == "missing":
            missing = [_key(each["loc"]) for each in error.errors() if each["type"] == "missing"]
            return f"{', '.join(missing)} {'are' if missing[1:] else 'is'} missing"
        message = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
        message = message.split(", unable to parse")[0]
        return f"{where}: {message}" if where else message
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if is_out_of_memory(error):
        return "ran out of memory; use a smaller region or fewer frames"
    if failure := gpu_failure(error):
        return f"{failure}; use --device cpu, or free the GPU"
    return " ".join(str(error).split()) or type(error).__name__


def _key(place: tuple[int | str, ...]) -> str:
    return ".".join(split_name(part)[0] for part in place if isinstance(part, str))


def is_out_of_memory(error: BaseException) -> bool:
    """torch raises plain `RuntimeError`s for this."""
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(each in str(error) for each in words)
    )


def is_expected(error: BaseException) -> bool:
    """Whether it comes from the input or the hardware, rather than from a bug."""
    if isinstance(error, ValueError | OSError | DeviceError | Cancelled):
        return True
    return is_out_of_memory(error) or bool(gpu_failure(error))


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Puts `place` before the message of a `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place} {explain(error)}") from None
