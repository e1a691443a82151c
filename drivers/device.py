"""What all drivers share."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Literal

from unlensed.resources.settings import Settings as Settings  # drivers' own are named the same


class DeviceError(RuntimeError):
    """A device failed or refused. The message is for the user."""


class Cancelled(Exception):
    """The user stopped what was going on."""


Ask = Callable[[str], "Future[bool]"]


@dataclass(eq=False)
class Surroundings:
    """The rest of the bench, as a driver may need it."""

    wavelength_um: float
    pitch_um: float
    medium_index: float
    distance_at: Callable[[float], float]
    """From stage z to the distance between sample and sensor."""
    ask: Ask | None = None
    """Puts a request to the operator. The answer is whether it was carried out."""
    stage_z_um: Callable[[], float | None] = lambda: None
    """The stage's last reading, if there is a stage."""
    wavelengths_um: tuple[float, ...] = ()
    """Of red, green and blue, if the bench has colours. `wavelength_um` is then one of them."""
    colours_at_once: bool = False
    """Whether all three shine together as a rule, rather than that of `wavelength_um` alone."""
    source_distance_um: float | None = None
    """From a point source to the sensor, with the stage at z = 0. None for a plane wave."""
    source_size_um: float = 0.0
    bandwidth_um: float = 0.0
    axis_x_um: float = 0.0
    axis_y_um: float = 0.0
    """How far the source stands right of and below the sensor's centre."""
    moves: Literal["sample", "sensor"] = "sample"
    fill_factor: float = 1.0
    """The share of a pixel's area that senses light."""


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
