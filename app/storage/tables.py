"""CSV that a spreadsheet shows as it was written."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *([_cell(value) for value in row] for row in rows)])


def _cell(value: object) -> object:
    """Text that begins like a formula would be run as one."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
