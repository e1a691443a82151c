"""A mask of zone plates, one for each phase: its rings, and what it will see."""

import math
from collections.abc import Iterator
from typing import Self

from pydantic import Field, model_validator

from unlensed.app.common.quantities import LENGTH
from unlensed.reconstruction.fza.optics import MAX_PHASES, Plate
from unlensed.resources.settings import Settings

_MOST_ZONES = 5000


class MaskDesign(Settings):
    r1_um: float = Field(gt=0, le=1e5, description="Radius of the innermost zone")
    aperture_um: float = Field(gt=0, le=2e5, description="Each plate's diameter")
    phases_deg: tuple[float, ...] = Field(
        (0, 90), min_length=1, max_length=MAX_PHASES, description="One plate for each"
    )
    spacing_um: float | None = Field(
        None, gt=0, le=4e5, description="Between centres; by default 1.5 diameters"
    )
    gap_um: float = Field(3000, gt=0, description="From the plate to the sensor, for the report")
    distance_um: float = Field(
        300_000, gt=0, description="From the object to the plate, for the report"
    )
    pitch_um: float = Field(14, gt=0, description="Of the binned pixels, for the report")
    region_px: int = Field(256, ge=16, description="Binned pixels across a region, for the report")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 1 <= (zones := (self.aperture_um / 2 / self.r1_um) ** 2) <= _MOST_ZONES:
            raise ValueError(
                f"a plate has 1 to {_MOST_ZONES:,} zones, not {zones:,.1f}; check r1 and aperture"
            )
        if self.pitch_of_plates_um < self.aperture_um:
            raise ValueError("the plates would overlap; the spacing must be at least the aperture")
        return self

    @property
    def pitch_of_plates_um(self) -> float:
        return self.spacing_um or 1.5 * self.aperture_um

    def plates(self) -> Iterator[tuple[float, float, float]]:
        """Each one's x, y (upwards) and phase: two to a row, about the origin."""
        count = len(self.phases_deg)
        for index, phase_deg in enumerate(self.phases_deg):
            x, y = index % 2 - 0.5 * (count > 1), 0.5 * (count > 2) - index // 2
            yield x * self.pitch_of_plates_um, y * self.pitch_of_plates_um, phase_deg

    def clear_rings(self, phase_deg: float) -> Iterator[tuple[float, float]]:
        """Inner and outer radii where cos(π r² / r1² + φ) is positive."""
        rim, offset = (self.aperture_um / 2 / self.r1_um) ** 2, phase_deg % 360 / 180
        for turn in range(math.ceil(rim / 2) + 2):
            inner = max(2 * turn - 0.5 - offset, 0)
            outer = min(2 * turn + 0.5 - offset, rim)
            if outer > inner + 1e-9:
                yield self.r1_um * math.sqrt(inner), self.r1_um * math.sqrt(outer)

    @property
    def finest_zone_um(self) -> float:
        return self.r1_um**2 / self.aperture_um

    def report(self) -> list[str]:
        plate = Plate(**self.model_dump(include=set(Plate.model_fields)))
        plate.check_resolved(self.pitch_um)
        region_um = self.region_px * self.pitch_um
        field_um = plate.object_pitch_um(region_um)
        line_um = plate.finest_line_um(self.pitch_um, region_um)
        apart_um = self.pitch_of_plates_um * plate.magnification
        clean_um = plate.object_pitch_um(
            2 * apart_um - self.aperture_um * plate.magnification - region_um
        )
        lines = [
            f"Field of view: {2 * math.degrees(math.atan(region_um / 2 / self.gap_um)):.0f}°, or "
            f"{LENGTH.format(field_um, 3)} at {LENGTH.format(self.distance_um)}.",
            f"Resolution there: lines of {LENGTH.format(line_um, 3)}, so "
            f"{field_um / line_um:.0f} across the field.",
            f"Finest zone: {LENGTH.format(self.finest_zone_um, 3)}.",
        ]
        if len(self.phases_deg) > 1:
            lines.append(f"Sensor width needed: {LENGTH.format(apart_um + region_um, 3)}.")
            if clean_um < field_um:
                lines.append(
                    "Neighbouring shadows reach a region from objects wider than "
                    f"{LENGTH.format(max(clean_um, 0), 3)}."
                )
        return lines
