"""One report, advice and verdict from those of a frame's tiles."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

COUNTS = "stuck_pixels", "saturated_pixels"
"""Keys whose values add up, so each tile must count only its own pixels."""

_SAME_HEIGHT_UM = 1
_JOINS: dict[str, Callable[[list[Any]], Any]] = {
    **{key: lambda counts: np.sum(counts, 0).tolist() for key in COUNTS},
    "converged": all,
    "iterations": max,
    "other_doubts": max,
    "residual": lambda values: round(float(np.sqrt(np.mean(np.square(values)))), 6),
    "phase_measured_up_to_um": min,
    "resolution_um": lambda widths: min(filter(None, widths), default=None),
}


@dataclass(frozen=True)
class TileReport:
    rows: slice
    columns: slice
    """Its own pixels, without the margin."""
    report: dict[str, Any]
    advice: tuple[str, ...]
    reliable: bool

    @property
    def place(self) -> str:
        rows, columns = self.rows, self.columns
        return f"x {columns.start}–{columns.stop - 1}, y {rows.start}–{rows.stop - 1}"


def joined(tiles: Sequence[TileReport]) -> tuple[dict[str, Any], tuple[str, ...], bool]:
    """The whole is as reliable as its worst tile. `each_tile` keeps what they differ in."""
    report, differing = {}, []
    for key in dict.fromkeys(key for tile in tiles for key in tile.report):
        values = [tile.report[key] for tile in tiles if key in tile.report]
        agreed = all(value == values[0] for value in values)
        if key in _JOINS:
            report[key] = _JOINS[key](values)
        elif agreed:
            report[key] = values[0]
        elif (median := _median(values)) is not None:
            report[key] = median
        if not agreed or len(values) < len(tiles):
            differing.append(key)
    report["tiles"] = len(tiles)
    report["each_tile"] = [
        {"place": tile.place, "reliable": bool(tile.reliable)}
        | {key: tile.report[key] for key in differing if key in tile.report}
        for tile in tiles
    ]
    advice, reliable = _advice(tiles), all(tile.reliable for tile in tiles)
    if _differ_in_order(tiles):
        reason = "The tiles disagree on the order of the frames. Check it, and give the distances."
        return report, (reason, *advice), False
    return report, advice, reliable


def _median(values: list[Any]) -> Any:
    """None unless they are numbers, or lists of one shape."""
    try:
        array = np.array(values)
    except ValueError:
        return None
    return np.median(array, 0).round(6).tolist() if array.dtype.kind in "iuf" else None


def _advice(tiles: Sequence[TileReport]) -> tuple[str, ...]:
    """Each kind once, with where it holds. The reasons for a bad verdict come first."""
    kinds: defaultdict[str, list[tuple[str, TileReport]]] = defaultdict(list)
    for tile in sorted(tiles, key=lambda tile: bool(tile.reliable)):
        for line in dict.fromkeys(tile.advice):
            kinds[re.sub(r"[\d.]*\d", "#", line)].append((line, tile))
    lines = []
    for cases in kinds.values():
        (line, first), count = cases[0], len({tile.place for _, tile in cases})
        if count < len(tiles) or any(other != line for other, _ in cases):
            such_as = "here the one at " if count > 1 else "at "
            line += f" (In {count} of {len(tiles)} tiles, {such_as}{first.place}.)"
        lines.append(line)
    return tuple(lines)


def _differ_in_order(tiles: Sequence[TileReport]) -> bool:
    """Whether some took the heights as rising, and others as falling."""
    stacks_um = (tile.report.get("distances_um") for tile in tiles)
    spans_um = [each[-1] - each[0] for each in stacks_um if each] or [0]
    return bool(min(spans_um) < -_SAME_HEIGHT_UM and max(spans_um) > _SAME_HEIGHT_UM)
