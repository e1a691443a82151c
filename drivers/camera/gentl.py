"""Finding GenTL producers and the cameras behind them."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unlensed.drivers.device import DeviceError

PATH_VARIABLE = "GENICAM_GENTL64_PATH"
_in_use = threading.Lock()


@dataclass(frozen=True)
class FoundCamera:
    name: str
    serial_number: str
    producer: Path


def installed_producers() -> list[Path]:
    folders = [
        Path(entry) for entry in os.environ.get(PATH_VARIABLE, "").split(os.pathsep) if entry
    ]
    return sorted({path for folder in folders for path in folder.glob("*.cti")})


def find_cameras(producers: Sequence[Path]) -> list[FoundCamera]:
    found = []
    for producer in producers:
        with loaded(producer) as harvester:
            found += [
                FoundCamera(f"{info.vendor} {info.model}", str(info.serial_number), producer)
                for info in harvester.device_info_list
            ]
    return found


@contextmanager
def loaded(producer: Path) -> Iterator[Any]:
    """A harvester that has listed one producer's cameras."""
    try:
        from genicam import gentl
        from harvesters.core import Harvester
    except ImportError as error:
        raise DeviceError(f"GenICam is not available on this platform ({error})") from error

    # A second scan would destroy the open camera, or be refused by its producer.
    if not _in_use.acquire(blocking=False):
        raise DeviceError("a GenICam camera is connected; disconnect it before looking for others")
    try:
        with Harvester() as harvester:
            try:
                harvester.add_file(str(producer), check_existence=True, check_validity=True)
                harvester.update()
            except FileNotFoundError:
                raise DeviceError(f"there is no GenTL producer at {producer}") from None
            except (OSError, gentl.GenericException) as error:
                raise DeviceError(f"cannot load the GenTL producer {producer}: {error}") from error
            yield harvester
    finally:
        _in_use.release()
