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
        "simulated": "simulated.camera:SimulatedCamera",
        "simulated-fza": "simulated.fza_camera:SimulatedFzaCamera",
        "genicam": "camera.genicam:GenicamCamera",
        "opencv": "camera.opencv:OpenCvCamera",
        "folder": "camera.watch_folder:WatchedFolder",
        "micromanager": "camera.micromanager:MicroManagerCamera",
    },
    "stage": {
        "simulated": "simulated.stage:SimulatedStage",
        "grbl": "stage.grbl:GrblStage",
        "newport": "stage.newport:NewportStage",
        "pi": "stage.pi:PiStage",
        "asi": "stage.asi:AsiStage",
        "zaber": "stage.zaber:ZaberStage",
        "thorlabs": "stage.thorlabs:ThorlabsStage",
        "micromanager": "stage.micromanager:MicroManagerStage",
        "described": "stage.described:DescribedStage",
        "manual": "stage.manual:ManualStage",
    },
    "light": {
        "simulated": "simulated.light:SimulatedLight",
        "scpi": "light.scpi:ScpiLight",
    },
}


def driver_names(kind: Kind) -> list[str]:
    return [*_BUILT_IN[kind], *sorted(entry_points(group=f"unlensed.{kind}s").names)]


def driver_class(kind: Kind, name: str) -> Any:
    if name in _BUILT_IN[kind]:
        return resolve_name(f"{__package__}.{_BUILT_IN[kind][name]}")
    for entry in entry_points(group=f"unlensed.{kind}s", name=name):
        return entry.load()
    raise ValueError(f"unknown {kind} driver {name!r}; choose from {', '.join(driver_names(kind))}")
