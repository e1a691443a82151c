"""Modalities by name.

They are found by their import paths, so that the rooms below them can ask what a profile's table
means. Another package adds a `Modality` with an entry point in `unlensed.modalities`.
"""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

DEFAULT_MODALITY = "holography"
"""That of a bench whose profile has no modality's table, and of files if nothing else is said."""

_BUILT_IN = {
    "holography": "unlensed.app.modalities.holography.modality:HOLOGRAPHY",
    "fza": "unlensed.app.modalities.fza.modality:FZA",
}


@cache
def modality_paths() -> dict[str, str]:
    """Each name's `module:object`, the default first."""
    added = {entry.name: entry.value for entry in entry_points(group="unlensed.modalities")}
    return _BUILT_IN | added


def load_modality(name: str) -> Any:
    if name not in (paths := modality_paths()):
        raise ValueError(f"unknown modality {name!r}; choose from {', '.join(paths)}")
    return resolve_name(paths[name])
