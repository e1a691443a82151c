"""Bench profiles as TOML files."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

import numpy as np
import platformdirs
import tifffile
import tomlkit
from pydantic import BaseModel

from unlensed.app.errors import explain
from unlensed.app.fields import from_user, plain_key, to_user, unknown_key
from unlensed.app.fza_bench import FzaBench
from unlensed.app.profile import BenchOptics, Device, Profile
from unlensed.app.storage.files import appearing_whole, replace_text, unused
from unlensed.drivers.camera.protocol import Capture
from unlensed.drivers.registry import Kind, driver_class
from unlensed.drivers.stage.limits import Limits

FORMAT_VERSION = 1
BUILT_IN = ("simulated", "simulated-cells", "simulated-fza")
TABLES: dict[str, type[BaseModel]] = {
    "optics": BenchOptics,
    "fza": FzaBench,
    "capture": Capture,
    "limits": Limits,
}
_KEYS = ["format_version", "name", "optics", "fza", "camera", "capture", "stage", "limits", "light"]
_MAX_BYTES = 1_000_000


def config_folder() -> Path:
    return Path(os.environ.get("UNLENSED_HOME") or platformdirs.user_config_dir("unlensed", False))


def own_profile_path() -> Path:
    return config_folder() / "bench.toml"


def _calibrated_copy(built_in: object) -> Path:
    return config_folder() / f"{built_in}.toml"


def load_profile(bench: str | Path | None = None) -> Profile:
    """By built-in name or by path. The default is the user's own, or else the simulated bench."""
    if bench is None:
        bench = own_profile_path() if own_profile_path().exists() else BUILT_IN[0]
    if bench in BUILT_IN and _calibrated_copy(bench).exists():
        bench = _calibrated_copy(bench)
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


def profile_path(bench: str | Path | None) -> Path:
    """Where the set-up saves this bench. A built-in one becomes the user's own."""
    return Path(bench) if bench and bench not in BUILT_IN else own_profile_path()


def saved_calibration(
    profile: Profile, fza: FzaBench, psfs: list[np.ndarray] | None, bench: str | Path | None
) -> tuple[Profile, str]:
    """The profile with this calibration, and where it went. A built-in bench must not replace the
    user's own, so it is saved under its own name."""
    path = _calibrated_copy(bench) if bench in BUILT_IN else profile_path(bench)
    if psfs:  # in a new file, as the profile's backup may name the old one
        path.parent.mkdir(parents=True, exist_ok=True)
        with appearing_whole(file := unused(path.with_name(f"{path.stem}-psf.tif"))) as part:
            tifffile.imwrite(part, np.stack(psfs), photometric="minisblack")
        fza = fza.model_copy(update={"psf": file.absolute()})
    save_profile(profile := profile.model_copy(update={"fza": fza}), path)
    return profile, f"Saved in {path}."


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
        with _naming(f"[{key}]"):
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


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place} {explain(error)}") from None
