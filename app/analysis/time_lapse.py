"""Joining the measured time points of a time-lapse. Only one is in memory at a time."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import tifffile

from unlensed.app.analysis import files
from unlensed.app.analysis.curves import curves_of, draw_curves, growth_of
from unlensed.app.analysis.files import Summary
from unlensed.app.storage.files import appearing_whole
from unlensed.app.storage.tables import write_csv
from unlensed.reconstruction.analysis.drift import drift_between
from unlensed.reconstruction.analysis.lineage import Generation, followed
from unlensed.reconstruction.analysis.objects import Columns, weighed_masses_pg
from unlensed.reconstruction.result import Monitor, Step

GROWTH, DIVISIONS = "growth", "divisions.csv"
_REACH_DIAMETERS, _REACH_STEPS = 0.8, 3
_LEAST_COMMON = 0.5  # of the field's width and height
_DIVISION = "time_point", "parent", "daughter_1", "daughter_2", "x_um", "y_um"


def join_time_points(
    out: Path, folders: Sequence[Path], interval_s: float | None, monitor: Monitor
) -> Summary:
    """Write the files of the whole time-lapse, but for the summary, whose figures it returns."""
    lapse = _TimeLapse(folders, interval_s, monitor)
    with tempfile.TemporaryFile(dir=out) as ids:
        with appearing_whole(out / files.OBJECTS) as part:
            rows = lapse.rows(ids)
            write_csv(part, list(map(str, next(rows))), rows)
        ids.seek(0)
        first = lapse.summaries[0]
        planes = (np.load(ids)[tifffile.imread(each / files.LABELS)] for each in folders)
        with appearing_whole(out / files.LABELS) as part:
            shape = len(folders), *first["shape"]
            files.write_labels(part, planes, shape, lapse.identities, first["pitch_um"])
    curves, growth = lapse.curves, growth_of(lapse.curves)
    with appearing_whole(out / DIVISIONS) as part:
        write_csv(part, _DIVISION, lapse.divisions)
    with appearing_whole(out / f"{GROWTH}.csv") as part:
        write_csv(part, list(curves), files.rows_as_text(curves))
    with appearing_whole(out / f"{GROWTH}.png") as part:
        draw_curves(part, curves, growth)
    with appearing_whole(out / files.OVERLAY) as part:
        shutil.copyfile(folders[0] / files.OVERLAY, part)  # whose labels are the ids
    return growth | {
        "divisions": len(lapse.divisions),
        "identities": lapse.identities,
        "drift_um": dict(zip("xyz", lapse.drifts_um[-1].tolist(), strict=True)),
    }


class _TimeLapse:
    def __init__(self, folders: Sequence[Path], interval_s: float | None, monitor: Monitor) -> None:
        self._folders, self._monitor = folders, monitor
        self.summaries = [files.read_summary(each) for each in folders]
        pitch_um = self.summaries[0]["pitch_um"]
        grids = {(tuple(x["shape"]), round(x["pitch_um"] / pitch_um, 1)) for x in self.summaries}
        if len(grids) > 1:
            raise ValueError("the time points differ in their size or pitch; measure each alone")
        self.curves = curves_of(self.summaries, interval_s)
        self.drifts_um, self._reach_um = self._drifts()
        self.curves |= {f"drift_{x}_um": self.drifts_um[:, n] for n, x in enumerate("xyz")}
        self.divisions: list[tuple[object, ...]] = []
        self.identities = 0

    def rows(self, ids: IO[bytes]) -> Iterator[Sequence[object]]:
        """The header, then every row. Each time point's ids, by label, are saved on the way."""
        for number, each in enumerate(followed(self._corrected(), self._reach_um)):
            np.save(ids, np.append(0, each.ids).astype(np.uint32))
            self._note(number, each)
            own = dict(each.table)
            table = {"time_point": own.pop("time_point"), "id": each.ids, "parent": each.parents}
            if "time_s" in self.curves:
                table["time_s"] = np.full(len(each.ids), self.curves["time_s"][number])
            table |= {"label": own.pop("id")} | own
            if not number:
                yield list(table)
            yield from files.rows_as_text(table)

    def _tables(self, half: int) -> Iterator[Columns]:
        for done, folder in enumerate(self._folders):
            self._monitor(Step((half + done / len(self._folders)) / 2))
            yield files.read_table(folder / files.OBJECTS)

    def _drifts(self) -> tuple[np.ndarray, float]:
        """Each time point's x, y and z from the first, and how far an object may move besides."""
        drifts_um, reaches_um = np.zeros((len(self._folders), 3)), []
        before, first_um = np.zeros((0, 2)), None
        for number, table in enumerate(self._tables(0)):
            drifts_um[number] = drifts_um[max(number - 1, 0)]
            if not (whole := ~table["at_edge"]).any():
                continue
            places = np.column_stack([table["x_um"], table["y_um"]])[whole]
            size_um = float(np.median(table["diameter_um"][whole]))
            shift_um, step_um = drift_between(before, places, size_um)
            before, first_um = places, first_um or self.curves["focus_um"][number]
            drifts_um[number, :2] += shift_um
            drifts_um[number, 2] = self.curves["focus_um"][number] - first_um
            reaches_um.append(max(_REACH_DIAMETERS * size_um, _REACH_STEPS * step_um))
        return drifts_um, float(np.quantile(reaches_um or [1], 0.75))

    def _corrected(self) -> Iterator[Columns]:
        for table, drift_um in zip(self._tables(1), self.drifts_um, strict=True):
            yield table | {
                f"{axis}_corrected_um": table[f"{axis}_um"] - by_um
                for axis, by_um in zip("xyz", drift_um, strict=True)
            }

    def _note(self, number: int, each: Generation) -> None:
        table = each.table
        steady = table | {"counted": table["counted"] & self._always_in_view(table)}
        self.curves["count"][number] = steady["counted"].sum()
        self.curves["dry_mass_pg"][number] = weighed_masses_pg(steady).sum()
        self.identities = max(self.identities, int(each.ids.max(initial=0)))
        for mother, *rows in each.divisions:
            place = (round(float(table[name][rows].mean()), 3) for name in ("x_um", "y_um"))
            self.divisions.append((table["time_point"][0], mother, *each.ids[rows], *place))

    def _always_in_view(self, table: Columns) -> np.ndarray:
        """Drift brings objects in and takes others out, which must not pass for growth."""
        first, inside = self.summaries[0], np.ones(len(table["id"]), bool)
        for axis, name in enumerate("xy"):
            drifts_um = self.drifts_um[:, axis]
            side_um = first["shape"][1 - axis] * first["pitch_um"]
            if np.ptp(drifts_um) < (1 - _LEAST_COMMON) * side_um:
                places_um = table[f"{name}_corrected_um"] - first["origin_um"][axis]
                inside &= places_um + drifts_um.min() > table["diameter_um"] / 2
                inside &= places_um + drifts_um.max() < side_um - table["diameter_um"] / 2
        return inside
