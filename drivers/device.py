"""What all drivers share."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import numpy as np
from pydantic import BaseModel, ConfigDict

from unlensed.drivers.light.protocol import Pattern


class DeviceError(RuntimeError):
    """A device failed or refused. The message is for the user."""


class Cancelled(Exception):
    """The user stopped what was going on."""


class Settings(BaseModel):
    """Validated, frozen options. A name ends in its unit."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


Ask = Callable[[str], "Future[bool]"]


@dataclass
class Surroundings:
    """The rest of the bench, as a driver may need it."""

    wavelength_um: float
    pitch_um: float
    medium_index: float
    distance_at: Callable[[float], float]
    """From stage z to the distance between sample and sensor."""
    ask: Ask | None = None
    """Puts a request to the operator. The answer is whether it was carried out."""
    true_z_um: Callable[[], float] = lambda: 0.0
    """The simulated stage sets this and the simulated camera reads it."""
    brightness: float = 1.0
    pattern: Pattern = "white"
    target: np.ndarray | None = None
    """A light sets these three, and a simulated camera reads them."""
    mask_phase_deg: float = 0.0
    """Of the plate that the operator was last asked to put in."""
    sample_in: bool = True
    """False while the operator is taken to hold it out of the light."""
    stage_z_um: Callable[[], float | None] = lambda: None
    """The stage's last reading, if there is a stage."""


@contextmanager
def failing_as(message: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's errors into a one-line `DeviceError`. Also a decorator."""
    try:
        yield
    except DeviceError:
        raise
    except errors as error:
        raise DeviceError(f"{message}: {' '.join(str(error).split())}") from error


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise DeviceError(
            f"this needs the '{extra}' extra: run pip install \".[{extra}]\" "
            f"in the Unlensed folder ({error})"
        ) from error
