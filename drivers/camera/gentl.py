"""Finding GenTL producers and the cameras behind them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from unlensed.drivers.camera.isolated import Isolated
from unlensed.drivers.device import DeviceError
from unlensed.drivers.owner import Owner

PATH_VARIABLE = "GENICAM_GENTL64_PATH"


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
    """Each producer is loaded in a process of its own."""
    found = []
    for producer in producers:
        start = partial(Isolated, f"the GenTL producer {producer}", _Search, producer)
        search = Owner("search", start)  # on Windows, Ctrl-C cannot end a wait on a pipe
        try:
            found += search.call(lambda process: process.call("cameras"))
        finally:
            with suppress(DeviceError):  # a crash as it unloads spoils nothing
                search.close()
    return found


def chosen(serial_numbers: list[str], wanted: str) -> int:
    if not serial_numbers:
        raise DeviceError("no GenICam camera was found; check its cable and close other viewers")
    if wanted in serial_numbers:
        return serial_numbers.index(wanted)
    if wanted or len(serial_numbers) > 1:
        raise DeviceError(f"set the camera's serial_number to one of {', '.join(serial_numbers)}")
    return 0


@contextmanager
def loaded(producer: Path) -> Iterator[Any]:
    """A harvester that has listed one producer's cameras. Only for an isolated process."""
    try:
        from genicam import gentl
        from harvesters import core
    except ImportError as error:
        raise DeviceError(f"GenICam is not available on this platform ({error})") from error

    describe = core.Module._create_node_map

    def describe_if_possible(module: Any, **options: Any) -> Any:
        """Only the camera's own description is needed. Hikrobot's of its port is not text."""
        try:
            return describe(module, **options)
        except Exception:
            if isinstance(module, core.RemoteDevice):
                raise
            return None

    core.Module._create_node_map = describe_if_possible
    try:
        with core.Harvester() as harvester:
            try:
                harvester.add_file(str(producer), check_existence=True, check_validity=True)
                harvester.update()
            except FileNotFoundError:
                raise DeviceError(f"there is no GenTL producer at {producer}") from None
            except (OSError, ValueError, gentl.GenericException) as error:
                raise DeviceError(f"cannot load the GenTL producer {producer}: {error}") from error
            yield harvester
    finally:
        core.Module._create_node_map = describe


class _Search:
    def __init__(self, producer: Path) -> None:
        self._opened = ExitStack()
        self._found = [
            FoundCamera(f"{info.vendor} {info.model}", str(info.serial_number), producer)
            for info in self._opened.enter_context(loaded(producer)).device_info_list
        ]

    def cameras(self) -> list[FoundCamera]:
        return self._found

    def close(self) -> None:
        self._opened.close()
