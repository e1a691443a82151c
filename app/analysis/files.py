"""The files of a measurement."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from unlensed.app.storage.records import read_json, reading_record, write_json
from unlensed.app.storage.tables import read_numbers
from unlensed.reconstruction.analysis.objects import Columns

OBJECTS, LABELS, OVERLAY, SUMMARY = "objects.csv", "labels.ome.tif", "overlay.png", "summary.json"
TIME_POINTS = "time_points"
Summary = dict[str, Any]
_FORMAT_VERSION = 1
_MARKS = "opaque", "at_edge", "reliable", "counted"
_WHOLE = "time_point", "id"
_DIGITS = 6
_MOST_CLASSIC_PIXELS = 4e9  # labels shrink more than fourfold


def rows_as_text(table: Columns) -> Iterator[tuple[object, ...]]:
    """Marks are 0 or 1, which spreadsheets read in any language."""
    return zip(*map(_rounded, table.values()), strict=True)


def _rounded(values: np.ndarray) -> list[object]:
    if values.dtype.kind != "f":
        return list(values.astype(int).tolist())
    largest = np.nanmedian(abs(values)) if len(values) else 0
    decimals = _DIGITS - 1 - int(np.floor(np.log10(largest))) if largest > 1e-6 else _DIGITS
    return list((values.astype(float).round(max(decimals, 3)) + 0.0).tolist())


def read_table(path: Path) -> Columns:
    return {
        name: column.astype(bool if name in _MARKS else int if name in _WHOLE else float)
        for name, column in read_numbers(path).items()
    }


def write_summary(folder: Path, summary: Summary) -> Summary:
    summary = {"format_version": _FORMAT_VERSION, **summary}
    write_json(folder / SUMMARY, summary)
    return summary


def read_summary(folder: Path) -> Summary:
    with reading_record(folder / SUMMARY):
        return read_json(folder / SUMMARY, _FORMAT_VERSION)


def write_labels(
    path: Path, planes: Iterable[np.ndarray], shape: tuple[int, ...], most: int, pitch_um: float
) -> None:
    """Of (y, x) or (time, y, x), plane by plane, in the smallest type that holds `most`."""
    dtype = np.uint16 if most < 2**16 else np.uint32
    size = {"PhysicalSizeX": pitch_um, "PhysicalSizeY": pitch_um}
    with tifffile.TiffWriter(
        path, bigtiff=math.prod(shape) > _MOST_CLASSIC_PIXELS, ome=True
    ) as tiff:
        tiff.write(
            (plane.astype(dtype) for plane in planes),
            shape=shape,
            dtype=dtype,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            metadata={"axes": "TYX"[-len(shape) :], **size},
        )
