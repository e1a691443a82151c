"""A mask of zone plates, one for each phase: its rings, and what it will see."""

import math
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from unlensed.app.common.quantities import LENGTH
from unlensed.reconstruction.fza.optics import MAX_PHASES, Plate
from unlensed.resources.settings import Settings

_MOST_ZONES = 5000


class MaskDesign(Settings):
    r1_um: float = Field(gt=0, le=1e5, description="Radius of the innermost zone")
    other_r1_um: tuple[Annotated[float, Field(gt=0, le=1e5)], ...] = Field(
        (), title="Other plates' r1", description="Of the second and later plates, if they differ"
    )
    aperture_um: float = Field(gt=0, le=2e5, title="Plate diameter", description="Of each plate")
    phases_deg: tuple[float, ...] = Field(
        (0, 90), min_length=1, max_length=MAX_PHASES, description="One plate for each"
    )
    spacing_um: float | None = Field(
        None, gt=0, le=4e5, title="Spacing", description="Between centres; by default 1.5 diameters"
    )
    gap_um: float = Field(3000, gt=0, description="From the plate to the sensor, for the report")
    distance_um: float = Field(
        300_000,
        gt=0,
        title="Object to plate",
        description="From the object to the plate, for the report",
    )
    pitch_um: float = Field(
        14, gt=0, title="Pixel pitch", description="Of the binned pixels, for the report"
    )
    region_px: int = Field(
        256, ge=16, title="Region size", description="Binned pixels across a region, for the report"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        for r1_um in self.plate.each_r1_um:
            if not 1 <= (zones := (self.aperture_um / 2 / r1_um) ** 2) <= _MOST_ZONES:
                raise ValueError(
                    f"a plate has 1 to {_MOST_ZONES:,} zones, not {zones:,.1f}; "
                    "check r1 and aperture"
                )
        if self.pitch_of_plates_um < self.aperture_um:
            raise ValueError("the plates would overlap; the spacing must be at least the aperture")
        return self

    @property
    def pitch_of_plates_um(self) -> float:
        return self.spacing_um or 1.5 * self.aperture_um

    @property
    def plate(self) -> Plate:
        return Plate(**self.model_dump(include=set(Plate.model_fields)))

    @property
    def size_um(self) -> tuple[float, float]:
        """Width and height. The plates stand two to a row."""
        count = len(self.phases_deg)
        return min(count, 2) * self.pitch_of_plates_um, (count + 1) // 2 * self.pitch_of_plates_um

    def clear_rings(self) -> Iterator[tuple[float, float, float, float]]:
        """Where cos(π r² / r1² + φ) is positive: x, y (upwards), and inner and outer radius."""
        (width_um, height_um), step_um = self.size_um, self.pitch_of_plates_um
        for k, (r1_um, phase) in enumerate(
            zip(self.plate.each_r1_um, self.phases_deg, strict=True)
        ):
            x, y = (k % 2 + 0.5) * step_um - width_um / 2, height_um / 2 - (k // 2 + 0.5) * step_um
            rim, offset = (self.aperture_um / 2 / r1_um) ** 2, phase % 360 / 180
            for turn in range(math.ceil(rim / 2) + 2):
                inner = max(2 * turn - 0.5 - offset, 0)
                outer = min(2 * turn + 0.5 - offset, rim)
                if outer > inner + 1e-9:
                    yield x, y, r1_um * math.sqrt(inner), r1_um * math.sqrt(outer)

    def discs(self) -> Iterator[tuple[float, float, float, bool]]:
        """x, y, radius and whether it is clear, to be painted over each other in this order."""
        for x, y, inner, outer in reversed(list(self.clear_rings())):
            yield from ((x, y, outer, True), (x, y, inner, False))

    @property
    def finest_zone_um(self) -> float:
        return min(self.plate.each_r1_um) ** 2 / self.aperture_um

    def report(self) -> list[str]:
        plate = self.plate
        plate.check_resolved(self.pitch_um)
        region_um = self.region_px * self.pitch_um
        field_um = plate.object_pitch_um(region_um)
        plates = (plate.picked([k]) for k in range(len(self.phases_deg)))
        line_um = min(each.finest_line_um(self.pitch_um, region_um) for each in plates)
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
