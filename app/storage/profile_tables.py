"""A bench profile to and from the tables that users write."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from unlensed.app.errors import naming
from unlensed.app.fields import from_user, plain_key, to_user, unknown_key
from unlensed.app.fza_bench import FzaBench
from unlensed.app.profile import BenchOptics, Device, Profile
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.registry import Kind, driver_class
from unlensed.drivers.stage.limits import Limits

FORMAT_VERSION = 1
TABLES: dict[str, type[BaseModel]] = {
    "optics": BenchOptics,
    "fza": FzaBench,
    "capture": Capture,
    "limits": Limits,
}
_KEYS = ["format_version", "name", "optics", "fza", "camera", "capture", "stage", "limits", "light"]


def profile_from_tables(tables: Mapping[str, Any], folder: Path) -> Profile:
    """Paths in it count from `folder`."""
    values: dict[str, Any] = {}
    for spelled, value in tables.items():
        if (key := plain_key(spelled)) not in _KEYS:
            raise ValueError(unknown_key(spelled, _KEYS))
        if key in values:
            raise ValueError(f"{spelled} is given twice")
        values[key] = value
    if str(version := values.pop("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise ValueError(f"format_version {version} needs a newer Unlensed")
    for key in sorted(values.keys() - {"name"}, key=lambda key: (key != "fza", _KEYS.index(key))):
        with naming(f"[{key}]"):
            if not isinstance(table := values[key], Mapping):
                raise ValueError("must be a table")
            if key == "optics" and (fza := values.get("fza")):
                values[key] = from_user(BenchOptics, _fza_optics(fza, table))
            elif key in TABLES:
                values[key] = _with_paths(from_user(TABLES[key], table), folder)
            else:
                values[key] = _device(key, table, folder)  # type: ignore[arg-type]
    return from_user(Profile, values)


def profile_to_tables(profile: Profile) -> dict[str, Any]:
    tables: dict[str, Any] = {"format_version": FORMAT_VERSION, "name": profile.name}
    for key in _KEYS[2:]:
        if (value := getattr(profile, key)) and key in get_args(Kind):
            tables[key] = {"driver": value.driver, **to_user(value.settings(key))}
        elif value:
            tables[key] = to_user(value)
    return tables


def _device(kind: Kind, table: Mapping[str, Any], folder: Path) -> Device:
    options = {key: value for key, value in table.items() if plain_key(key) != "driver"}
    names = [str(value).strip().lower() for key, value in table.items() if key not in options]
    if not names:
        raise ValueError(f"driver is missing among its keys, {', '.join(table) or 'none'}")
    settings = from_user(driver_class(kind, names[0]).Settings, options)
    return Device.of(names[0], _with_paths(settings, folder))


def _fza_optics(fza: FzaBench, table: Mapping[str, Any]) -> dict[str, Any]:
    """An FZA bench needs only the pitch; its mask stands in for the sample."""
    implied = {"wavelength": fza.colour_wavelengths_um(1)[0], "distance_at_zero": fza.gap_um}
    given = {plain_key(key).removesuffix("_um") for key in table}
    return {f"{key}_um": value for key, value in implied.items() if key not in given} | dict(table)


def _with_paths(settings: BaseModel, folder: Path) -> BaseModel:
    paths = {
        name: folder / value
        for name, value in settings
        if isinstance(value, Path) and (folder / value).exists()
    }
    return settings.model_copy(update=paths)
