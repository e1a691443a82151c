"""The JSON record of a run, a result or a measurement, which may be damaged."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unlensed.app.common.errors import explain
from unlensed.app.storage.files import replace_text

RECORD = "result.json"


class _FromTheFuture(ValueError):
    pass


def result_folder(path: Path) -> Path:
    """A result may be given by its folder or by its record."""
    return path.parent if path.name == RECORD else path


def write_json(path: Path, values: dict[str, Any]) -> None:
    replace_text(path, json.dumps(values, indent=1, ensure_ascii=False))


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    if not (text := path.read_text("utf-8-sig")).strip("\0 \r\n"):
        raise ValueError("it is empty")
    values = json.loads(text)
    version = values.get("format_version") if isinstance(values, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("it has no format_version")
    if version > newest_format:
        raise _FromTheFuture(f"{path} has format_version {version}, so it needs a newer Unlensed")
    return dict(values)


@contextmanager
def reading_record(path: Path) -> Iterator[None]:
    try:
        yield
    except _FromTheFuture:
        raise
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {explain(error)}") from None
