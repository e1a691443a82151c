"""CSV that a spreadsheet shows as it was written, and reading its numbers back."""

import csv
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from unlensed.app.storage.records import reading_record


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows are written as they come, so that they need not fit in memory."""
    with path.open("w", encoding="utf-8", newline="") as file:
        (writer := csv.writer(file)).writerow(header)
        writer.writerows([_cell(value) for value in row] for row in rows)


def read_numbers(path: Path, every: int = 1) -> dict[str, np.ndarray]:
    """Each column as floats, by its name, from one row in `every`. An empty cell is NaN."""
    with reading_record(path), path.open(encoding="utf-8-sig", newline="") as file:
        if not (header := next(lines := csv.reader(file), None)):
            raise ValueError("it is empty")
        rows = [[float(cell or "nan") for cell in row] for row in islice(lines, 0, None, every)]
        return dict(zip(header, np.reshape(rows, (len(rows), len(header))).T, strict=True))


def _cell(value: object) -> object:
    """Text that begins like a formula would be run as one."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
