"""Bench profiles as TOML files."""

import re
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomlkit

from unlensed.app.bench.profile import Profile
from unlensed.app.bench.profile_tables import profile_from_tables, profile_to_tables
from unlensed.app.common.errors import naming
from unlensed.app.common.folders import config_folder
from unlensed.app.storage.files import replace_text

_KINDS = (
    "cells",
    "fine",
    "pinhole",
    "led",
    "colour",
    "bayer",
    "culture",
    "swimmers",
    "fza",
    "fza-flawed",
)
BUILT_IN = ("simulated", *(f"simulated-{kind}" for kind in _KINDS))
_MAX_BYTES = 1_000_000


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
            f"no bench {str(bench)!r}; give a profile file, or one of {', '.join(BUILT_IN)}"
        )
    with naming(f"{path}:"):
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


def calibration_path(bench: str | Path | None) -> Path:
    """Where a calibration of this bench is saved. A built-in one does not replace the user's."""
    return _calibrated_copy(bench) if bench in BUILT_IN else profile_path(bench)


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
