"""Bench profiles as TOML files."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

import platformdirs
import tomlkit
from pydantic import BaseModel

from unlensed.app.errors import explain
from unlensed.app.fields import from_user, plain_key, to_user, unknown_key
from unlensed.app.profile import BenchOptics, Device, Profile
from unlensed.app.storage.files import replace_text
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.registry import Kind, driver_class
from unlensed.drivers.stage.limits import Limits

FORMAT_VERSION = 1
BUILT_IN = ("simulated", "simulated-cells")
TABLES: dict[str, type[BaseModel]] = {"optics": BenchOptics, "capture": Capture, "limits": Limits}
_KEYS = ["format_version", "name", "optics", "camera", "capture", "stage", "limits", "light"]
_MAX_BYTES = 1_000_000


def config_folder() -> Path:
    return Path(os.environ.get("UNLENSED_HOME") or platformdirs.user_config_dir("unlensed", False))


def own_profile_path() -> Path:
    return config_folder() / "bench.toml"


def load_profile(bench: str | Path | None = None) -> Profile:
    """By built-in name or by path. The default is the user's own, or else the simulated bench."""
    if bench is None:
        bench = own_profile_path() if own_profile_path().exists() else BUILT_IN[0]
    if bench in BUILT_IN:
        text = files("unlensed.resources.benches").joinpath(f"{bench}.toml").read_text("utf-8")
        return profile_from_tables(tomllib.loads(text), Path())
    path = Path(bench)
    if not path.is_file():
        raise ValueError(
            f"no bench {str(bench)!r}; give a profile file, or {' or '.join(BUILT_IN)}"
        )
    with _naming(f"{path}:"):
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f"a profile has at most {_MAX_BYTES:,} bytes")
        try:
            text = path.read_text("utf-8-sig")
            return profile_from_tables(tomllib.loads(text), path.absolute().parent)
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            number = re.search(r"line (\d+)", str(error))
            line = text.split("\n")[int(number[1]) - 1 if number else -1].strip()
            raise ValueError(
                f'{error} in `{line}`; put lengths and text in straight "quotes", '
                "and Windows paths in 'single quotes'"
            ) from None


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
    for key in [key for key in values if key != "name"]:
        with _naming(f"[{key}]"):
            if not isinstance(table := values[key], Mapping):
                raise ValueError("must be a table")
            if key in TABLES:
                values[key] = from_user(TABLES[key], table)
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


def save_profile(profile: Profile, path: Path) -> None:
    """An existing file keeps its comments, and a copy of it is left as `.bak`."""
    document = tomlkit.document()
    if path.exists():
        path.with_suffix(".bak").write_bytes(old := path.read_bytes())
        try:
            document = tomlkit.parse(old.decode("utf-8-sig").replace("\r\n", "\n"))
        except ValueError:
            document = tomlkit.document()
    _update(document, profile_to_tables(profile))
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_text(path, tomlkit.dumps(document))


def _update(table: Any, values: Mapping[str, Any]) -> None:
    for key in [key for key in table if key not in values]:
        del table[key]
    for key, value in values.items():
        if isinstance(value, Mapping) and isinstance(table.get(key), Mapping):
            _update(table[key], value)
        elif table.get(key) != value:
            table[key] = value


def _device(kind: Kind, table: Mapping[str, Any], folder: Path) -> Device:
    options = {key: value for key, value in table.items() if plain_key(key) != "driver"}
    names = [str(value).strip().lower() for key, value in table.items() if key not in options]
    if not names:
        raise ValueError(f"driver is missing among its keys, {', '.join(table) or 'none'}")
    settings = from_user(driver_class(kind, names[0]).Settings, options)
    paths = {
        name: folder / value
        for name, value in settings
        if isinstance(value, Path) and (folder / value).exists()
    }
    return Device.of(names[0], settings.model_copy(update=paths))


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place} {explain(error)}") from None
