"""A bench profile to and from the tables that users write."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from unlensed.app.bench.profile import BenchOptics, Device, Profile
from unlensed.app.bench.setup import setup_models, setup_names
from unlensed.app.common.errors import naming
from unlensed.app.common.fields import (
    from_user,
    plain_key,
    to_user,
    typed_values,
    unknown_key,
    validated,
)
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.registry import Kind, driver_class
from unlensed.drivers.stage.limits import Limits

FORMAT_VERSION = 1
TABLES: dict[str, type[BaseModel]] = {
    "optics": BenchOptics,
    "capture": Capture,
    "limits": Limits,
}


_PARTS = "optics", "camera", "capture", "stage", "limits", "light"


def profile_from_tables(tables: Mapping[str, Any], folder: Path) -> Profile:
    """Paths in it count from `folder`."""
    setups, values = setup_names(), dict[str, Any]()
    keys = ["format_version", "name", *setups, *_PARTS]  # [optics] may lean on a setup
    for spelled, value in tables.items():
        if (key := plain_key(spelled)) not in keys:
            raise ValueError(unknown_key(spelled, keys))
        if key in values:
            raise ValueError(f"{spelled} is given twice")
        values[key] = value
    if str(version := values.pop("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise ValueError(f"format_version {version} needs a newer Unlensed")
    implied: dict[str, float] = {}
    for key in sorted(values.keys() - {"name"}, key=keys.index):
        with naming(f"[{key}]"):
            if not isinstance(table := values[key], Mapping):
                raise ValueError("must be a table")
            if key in setups:
                values[key] = _with_paths(from_user(setup_models()[key], table), folder)
                implied = values[key].implied_optics()
            elif key == "optics":
                values[key] = validated(BenchOptics, implied | _typed_optics(table))
            elif key in TABLES:
                values[key] = _with_paths(from_user(TABLES[key], table), folder)
            else:
                values[key] = _device(key, table, folder)  # type: ignore[arg-type]
    return validated(Profile, values)


def profile_to_tables(profile: Profile) -> dict[str, Any]:
    tables: dict[str, Any] = {"format_version": FORMAT_VERSION, "name": profile.name}
    for key in _PARTS:
        if (value := getattr(profile, key)) and key in get_args(Kind):
            tables[key] = {"driver": value.driver, **to_user(value.settings(key))}
        elif value:
            tables[key] = to_user(value)
        if key == "optics" and profile.setup.modality in setup_names():
            tables[profile.setup.modality] = to_user(profile.setup)
    return tables


def _typed_optics(table: Mapping[str, Any]) -> dict[str, Any]:
    """Several values of `wavelength` are the `wavelengths`, as on the command line."""

    def named(key: str, value: object) -> str:
        several = len(re.findall(r"\d\s*[^\W\d]+\b", str(value))) > 1
        return "wavelengths" if plain_key(key) == "wavelength" and several else key

    return typed_values(BenchOptics, {named(*item): item[1] for item in table.items()})


def _device(kind: Kind, table: Mapping[str, Any], folder: Path) -> Device:
    options = {key: value for key, value in table.items() if plain_key(key) != "driver"}
    names = [str(value).strip().lower() for key, value in table.items() if key not in options]
    if not names:
        raise ValueError(f"driver is missing among its keys, {', '.join(table) or 'none'}")
    settings = from_user(driver_class(kind, names[0]).Settings, options)
    return Device.of(names[0], _with_paths(settings, folder))


def _with_paths(settings: BaseModel, folder: Path) -> BaseModel:
    paths = {
        name: folder / value
        for name, value in settings
        if isinstance(value, Path) and (folder / value).exists()
    }
    return settings.model_copy(update=paths)
