"""What could be connected to this computer. Nothing here writes to a port."""

from dataclasses import dataclass
from importlib.util import find_spec

from serial.tools import list_ports

from unlensed.drivers.camera import gentl
from unlensed.drivers.device import DeviceError

EXTRAS = {"micromanager": "pymmcore_plus", "thorlabs": "thorlabs_xa", "zaber": "zaber_motion"}


@dataclass(frozen=True)
class Cameras:
    found: list[gentl.FoundCamera]
    problems: list[str]


def serial_ports() -> dict[str, str]:
    """Each port's description, as the system lists it."""
    return {port.device: port.description for port in sorted(list_ports.comports())}


def genicam_cameras() -> Cameras:
    producers, found, problems = gentl.installed_producers(), [], []
    if not producers:
        problems.append(
            f"No GenTL producer is listed in {gentl.PATH_VARIABLE}. Install your camera maker's "
            "software, or choose its .cti file as the camera's producer."
        )
    for producer in producers:
        try:
            found += (cameras := gentl.find_cameras([producer]))
            if not cameras:
                problems.append(
                    f"{producer} sees no camera. Check the cable, and close other viewers."
                )
        except DeviceError as error:
            problems.append(str(error))
    return Cameras(found, problems)


def missing_extras() -> list[str]:
    return [extra for extra, module in EXTRAS.items() if not find_spec(module)]
