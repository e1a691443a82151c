"""Drivers by name.

A driver is a class with a `Settings` model, built as `Driver(settings, surroundings)`. Another
package adds one with an entry point in `unlensed.cameras`, `unlensed.stages` or `unlensed.lights`.
"""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, Literal

Kind = Literal["camera", "stage", "light"]

_BUILT_IN: dict[Kind, dict[str, str]] = {
    "camera": {
        "simulated": "unlensed.drivers.simulated.camera:SimulatedCamera",
        "simulated-fza": "unlensed.drivers.simulated.fza_camera:SimulatedFzaCamera",
        "genicam": "unlensed.drivers.camera.genicam:GenicamCamera",
        "opencv": "unlensed.drivers.camera.opencv:OpenCvCamera",
        "folder": "unlensed.drivers.camera.watch_folder:WatchedFolder",
        "micromanager": "unlensed.drivers.camera.micromanager:MicroManagerCamera",
    },
    "stage": {
        "simulated": "unlensed.drivers.simulated.stage:SimulatedStage",
        "grbl": "unlensed.drivers.stage.grbl:GrblStage",
        "newport": "unlensed.drivers.stage.newport:NewportStage",
        "pi": "unlensed.drivers.stage.pi:PiStage",
        "asi": "unlensed.drivers.stage.asi:AsiStage",
        "zaber": "unlensed.drivers.stage.zaber:ZaberStage",
        "thorlabs": "unlensed.drivers.stage.thorlabs:ThorlabsStage",
        "micromanager": "unlensed.drivers.stage.micromanager:MicroManagerStage",
        "described": "unlensed.drivers.stage.described:DescribedStage",
        "manual": "unlensed.drivers.stage.manual:ManualStage",
    },
    "light": {
        "simulated": "unlensed.drivers.simulated.light:SimulatedLight",
        "scpi": "unlensed.drivers.light.scpi:ScpiLight",
    },
}


def add_driver(kind: Kind, name: str, path: str) -> None:
    """For one that needs more of the program than a driver may import. `path` is `module:Class`."""
    _BUILT_IN[kind][name] = path


def driver_names(kind: Kind) -> list[str]:
    return [*_BUILT_IN[kind], *sorted(entry_points(group=f"unlensed.{kind}s").names)]


def driver_class(kind: Kind, name: str) -> Any:
    if name in _BUILT_IN[kind]:
        return resolve_name(_BUILT_IN[kind][name])
    for entry in entry_points(group=f"unlensed.{kind}s", name=name):
        return entry.load()
    raise ValueError(f"unknown {kind} driver {name!r}; choose from {', '.join(driver_names(kind))}")
