"""Objects' identity over a time-lapse, and their divisions."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.spatial import KDTree

from unlensed.reconstruction.analysis.objects import Columns
from unlensed.reconstruction.tracking.linking import linked

MISSING_AT_MOST = 2
"""Time points for which an object may go unseen and keep its identity."""
_CANDIDATES = 4
_MOST_APART = 1.25  # a daughter from her mother, in the mother's diameters
_MOST_CHANGE, _LEAST_SHARE = 1.4, 0.25  # of the daughters' sum over the mother, and each one's part


@dataclass(frozen=True)
class Generation:
    """One time point."""

    table: Columns
    ids: np.ndarray
    """From 1. Both daughters of a division get new ones."""
    parents: np.ndarray
    """The id of each one's mother, or 0."""
    divisions: list[tuple[int, int, int]]
    """A mother's id, and the rows of her daughters, which are new at this time point."""


def followed(tables: Iterable[Columns], reach_um: float) -> Iterator[Generation]:
    """Tables are read one at a time. They need `x_corrected_um` and `y_corrected_um`."""
    latest, new_ids = deque[Columns](maxlen=1), count(1)

    def places() -> Iterator[np.ndarray]:
        for table in tables:
            latest.append(table)
            yield _places(table)

    known: dict[int, tuple[int, int, int]] = {}  # by the linker's name: id, parent, last seen
    before: Generation | None = None
    for number, names in enumerate(linked(places(), reach_um, MISSING_AT_MOST)):
        table = latest[0]
        ids, parents = np.reshape([known.get(x, (0, 0))[:2] for x in names], (-1, 2)).astype(int).T
        divisions = _divisions(before, table, ids) if before else []
        for mother, *rows in divisions:
            ids[rows], parents[rows] = 0, mother
        ids[ids == 0] = [next(new_ids) for _ in range((ids == 0).sum())]
        mothers = {each[0] for each in divisions}
        known = {
            name: each
            for name, each in known.items()
            if number - each[2] <= MISSING_AT_MOST and each[0] not in mothers
        }
        known |= {x: (own, of, number) for x, own, of in zip(names, ids, parents, strict=True)}
        yield (before := Generation(table, ids, parents, divisions))


def _places(table: Columns) -> np.ndarray:
    return np.column_stack([table["x_corrected_um"], table["y_corrected_um"]])


def _divisions(before: Generation, table: Columns, ids: np.ndarray) -> list[tuple[int, int, int]]:
    """Where a new object and its neighbour share the mass of one that was there before."""
    new, old = np.flatnonzero((ids == 0) & ~table["at_edge"]), before.table
    if not (len(new) and len(before.ids)):
        return []
    places, old_places = _places(table), _places(old)
    rows = {own: row for row, own in enumerate(ids.tolist()) if own}
    nearest = KDTree(old_places).query(
        places[new], [*range(1, min(_CANDIDATES, len(old_places)) + 1)]
    )[1]
    options = []
    for row, mothers in zip(new.tolist(), nearest.tolist(), strict=True):
        for mother in mothers:
            size = "area_um2" if old["opaque"][mother] else "dry_mass_pg"
            whole, reach_um = abs(old[size][mother]), _MOST_APART * old["diameter_um"][mother]
            heir = rows.get(before.ids[mother])
            sisters = new[new != row] if heir is None else np.array([heir])
            apart_um = np.hypot(*(places[[row, *sisters]] - old_places[mother]).T)
            if apart_um[0] > reach_um or old["at_edge"][mother] or not whole:
                continue
            for sister in sisters[apart_um[1:] < reach_um].tolist():
                shares = abs(table[size][[row, sister]]) / whole
                if (
                    shares.min() > _LEAST_SHARE * shares.sum()
                    and shares.max() < 1 - _LEAST_SHARE / 2
                ):
                    change = abs(np.log(shares.sum())) / np.log(_MOST_CHANGE)
                    off = np.hypot(*(places[[row, sister]].mean(0) - old_places[mother])) / reach_um
                    if change < 1:
                        options.append((change + 2 * off, int(before.ids[mother]), row, sister))
    divisions, mothers_used, rows_used = [], set[int](), set[int]()
    for _, mother, row, sister in sorted(options):
        if mother not in mothers_used and not rows_used & {row, sister}:
            divisions.append((mother, min(row, sister), max(row, sister)))
            mothers_used.add(mother)
            rows_used |= {row, sister}
    return divisions
