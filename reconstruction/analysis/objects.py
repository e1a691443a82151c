"""Measured objects, and their summary."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

Columns = dict[str, np.ndarray]
"""A table, by the names of its columns."""
_SUMMARISED = "diameter_um", "area_um2", "dry_mass_pg", "absorbance"


@dataclass(frozen=True)
class Objects:
    table: Columns
    """A row for each object. Its `id` counts from 1."""
    labels: np.ndarray
    """Each pixel's object, or 0."""
    outlines: list[np.ndarray]
    """Each object's corners as (x, y), in pixels."""
    picture: np.ndarray
    """How far each pixel is from the background, with every object in focus."""
    covered_um2: float
    field_um2: float
    """The area that was looked at."""
    counting_um2: float
    """The part of that where an object of the usual size is clear of the edge."""

    integral_um3: float
    """Of the optical path over the field, with no regard to objects."""
    focus_um: float
    """The depth of the middle object, or of the result if there is none."""

    def __len__(self) -> int:
        return len(self.table["id"])

    def all_marked(self) -> Self:
        """As of a result that is not reliable."""
        none = np.zeros(len(self), bool)
        return replace(self, table=self.table | {"reliable": none, "counted": none})

    def summary(self) -> dict[str, Any]:
        """As plain data. Marked objects are left out of all but `found` and `confluence`."""
        table, counted = self.table, self.table["counted"]
        count, masses_pg = int(counted.sum()), weighed_masses_pg(table)
        columns = {name: table[name][counted] for name in _SUMMARISED} | {"dry_mass_pg": masses_pg}
        return {
            "count": count,
            "found": len(self),
            "at_edge": int(table["at_edge"].sum()),
            "unreliable": int((~counted & ~table["at_edge"]).sum()),
            "density_per_mm2": 1e6 * count / self.counting_um2,
            "confluence": self.covered_um2 / self.field_um2,
            "field_mm2": self.field_um2 / 1e6,
            "total_dry_mass_pg": float(masses_pg.sum()),
            "field_optical_volume_um3": self.integral_um3,
            "focus_um": self.focus_um,
            **{name: _statistics(values) for name, values in columns.items()},
        }


def weighed_masses_pg(table: Columns) -> np.ndarray:
    """An opaque object is counted and sized, but has no phase to be weighed by."""
    return np.asarray(table["dry_mass_pg"][table["counted"] & ~table["opaque"]])


def rows_of(table: Columns, chosen: np.ndarray) -> Columns:
    return {name: values[chosen] for name, values in table.items()}


def _statistics(values: np.ndarray) -> dict[str, float] | None:
    if not len(values):
        return None
    spread = math.sqrt(values.var() * len(values) / max(len(values) - 1, 1))
    return {"median": float(np.median(values)), "mean": float(values.mean()), "sd": spread}
