"""Writing tracks as they end: every place, and one line of speeds for each track."""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.storage.files import appearing_whole
from unlensed.app.storage.tables import read_numbers
from unlensed.reconstruction.tracking.tracks import SIGHTING, Track

TRACKS, SPEEDS = "tracks.csv", "speeds.csv"
Columns = dict[str, np.ndarray]
_WHOLE = "track", "time_point", "first_time_point", "last_time_point", "frames_seen", "seen"
_DIGITS = 6


def speed_unit(*, is_timed: bool) -> str:
    return "um_per_s" if is_timed else "um_per_frame"


@dataclass
class _Totals:
    """Of the pieces of one track so far."""

    first: Track
    frames: int = 0
    seen: int = 0
    sums: np.ndarray = field(default_factory=lambda: np.zeros(len(SIGHTING) + 1))


def write_tracks(
    folder: Path, tracks: Iterable[Track], time_points: Sequence[int], *, is_timed: bool
) -> int:
    """`time_points` has each frame's, from 0. Returns the number of rows in `TRACKS`."""
    unit, timed = speed_unit(is_timed=is_timed), slice(is_timed)
    speeds = [f"{name}_{unit}" for name in ("speed", "vx", "vy", "vz")]
    of_places = [
        "track",
        "time_point",
        *["time_s"][timed],
        *SIGHTING[:3],
        *speeds,
        *SIGHTING[3:],
        "seen",
    ]
    of_tracks = [
        "track",
        "first_time_point",
        "last_time_point",
        "frames_seen",
        *["duration_s"][timed],
    ]
    of_tracks += [speeds[0], f"straight_{speeds[0]}", "straightness", "path_um", *SIGHTING]
    unfinished, rows = dict[int, _Totals](), 0
    with _table(folder / TRACKS, of_places) as places, _table(folder / SPEEDS, of_tracks) as wholes:
        for track in tracks:
            speed = np.linalg.norm(track.velocities, axis=1)
            numbers = np.column_stack(
                [track.places_um, speed, track.velocities, track.sightings[:, 3:]]
            )
            for frame, time, values, seen in zip(
                track.frames, track.times, numbers, track.seen, strict=True
            ):
                when = time_points[frame] + 1, *[round(float(time), _DIGITS)][timed]
                places.writerow([track.number, *when, *map(_text, values), int(seen)])
            rows += len(numbers)
            totals = unfinished.setdefault(track.number, _Totals(track))
            totals.frames += len(numbers)
            totals.seen += int(track.seen.sum())
            totals.sums += np.column_stack([speed, track.sightings]).sum(0)
            if track.is_last:
                wholes.writerow(_whole(unfinished.pop(track.number), track, time_points, timed))
    return rows


def read_table(path: Path, every: int = 1) -> Columns:
    """Its columns, from one row in `every`. `pandas.DataFrame` takes them as they are."""
    columns = read_numbers(path, every).items()
    return {name: values.astype(int) if name in _WHOLE else values for name, values in columns}


def _whole(totals: _Totals, last: Track, time_points: Sequence[int], timed: slice) -> list[object]:
    first, (speed, *means) = totals.first, totals.sums / totals.frames
    duration = float(last.times[-1] - first.times[0])
    straight = (
        math.dist(last.places_um[-1], first.places_um[0]) / duration if duration else math.nan
    )
    straightness = min(straight / speed, 1) if speed > 0 else math.nan
    figures = [*[duration][timed], speed, straight, straightness, speed * duration, *means]
    ends = time_points[first.frames[0]] + 1, time_points[last.frames[-1]] + 1
    return [last.number, *ends, totals.seen, *map(_text, figures)]


def _text(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.{_DIGITS}g}"


@contextmanager
def _table(path: Path, header: Sequence[str]) -> Iterator[Any]:
    with appearing_whole(path) as part, part.open("w", encoding="utf-8", newline="") as file:
        (writer := csv.writer(file)).writerow(header)
        yield writer
