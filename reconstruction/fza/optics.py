"""The geometry of a camera that is a zone plate in front of a sensor."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from unlensed.resources.settings import Settings

RGB_WAVELENGTHS_UM = 0.615, 0.540, 0.455
MAX_PHASES, MAX_DISTANCES, MAX_GAP_UM = 4, 4, 1e6
_R1_TOLERANCE, _SURE_SHARE = 0.004, 0.1  # of a plate as it is made, and of the distance
_LEAST_R1_PX = 4  # the second zone is 0.41 r1 wide, and needs more than a pixel


class Plate(Settings):
    """t = ½[1 + cos(π r² / r1² + φ)] or, if binary, 1 where that cosine is positive."""

    r1_um: float = Field(gt=0, le=1e5, description="Radius of the innermost zone, such as 0.4mm")
    gap_um: float = Field(
        gt=0, le=MAX_GAP_UM, description="From the plate to the sensor, such as 3mm"
    )
    distance_um: float = Field(gt=0, le=1e10, description="From the object to the plate")
    phases_deg: tuple[float, ...] = Field(
        min_length=1, max_length=MAX_PHASES, description="Of each plate, in degrees, such as 0,90"
    )
    aperture_um: float | None = Field(
        None, gt=0, description="A plate's diameter; by default it has no rim"
    )
    object_size_um: float | None = Field(
        None, gt=0, description="Width of a centred square that holds all the light"
    )
    plate: Literal["binary", "ideal"] = Field(
        "binary", description="ideal is a grey cosine without diffraction"
    )
    wavelengths_um: tuple[Annotated[float, Field(ge=0.1, le=20)], ...] = Field(
        RGB_WAVELENGTHS_UM,
        min_length=1,
        max_length=3,
        description="For diffraction: of red, green and blue, or one for all",
    )
    other_r1_um: tuple[Annotated[float, Field(gt=0, le=1e5)], ...] = Field(
        (), title="Other plates' r1", description="Of the second and later plates, if they differ"
    )
    other_distances_um: tuple[Annotated[float, Field(gt=0, le=1e10)], ...] = Field(
        (),
        max_length=MAX_DISTANCES - 1,
        title="Other distances",
        description="Of further parts of the scene, for a picture that is all in focus",
    )

    @model_validator(mode="after")
    def _check_units(self) -> Self:
        if len(self.other_r1_um) not in (0, later := len(self.phases_deg) - 1):
            raise ValueError(f"other_r1 needs {later} values: one for each plate but the first")
        if (nearest_um := min((self.distance_um, *self.other_distances_um))) < self.gap_um:
            raise ValueError(
                f"the object's distance of {nearest_um:g} µm is less than the gap of "
                f"{self.gap_um:g} µm; check both units"
            )
        if 0 < max(self.phases_deg) - min(self.phases_deg) <= 2 * math.pi:
            raise ValueError("phases are in degrees, such as 0,90; these look like radians")
        return self

    @property
    def magnification(self) -> float:
        """Of the plate's shadow."""
        return 1 + self.gap_um / self.distance_um

    @property
    def shadow_r1_um(self) -> float:
        return self.r1_um * self.magnification

    @property
    def distance_doubt(self) -> str:
        """Why its distance is unsure, if that was read from a shadow and r1 was never measured."""
        if self.gap_um / self.distance_um * _SURE_SHARE > _R1_TOLERANCE:
            return ""
        nearest_mm = self.gap_um / (self.gap_um / self.distance_um + _R1_TOLERANCE) / 1000
        return (
            f"The distance, and with it the scale, is unsure: were r1 only {_R1_TOLERANCE:.1%} "
            f"smaller, it would be {nearest_mm:.0f} mm, not {self.distance_um / 1000:.0f} mm. "
            "Calibrate the bench, or measure the distance and give it."
        )

    @property
    def each_r1_um(self) -> tuple[float, ...]:
        return self.r1_um, *(self.other_r1_um or [self.r1_um] * (len(self.phases_deg) - 1))

    def grown(self, factor: float) -> Self:
        """With every r1 so many times as large."""
        others = tuple(factor * each for each in self.other_r1_um)
        return self.model_copy(update={"r1_um": factor * self.r1_um, "other_r1_um": others})

    def picked(self, indices: Sequence[int]) -> Self:
        """These plates alone, in this order."""
        first_um, *others = (self.each_r1_um[index] for index in indices)
        changes = {
            "phases_deg": tuple(self.phases_deg[index] for index in indices),
            "r1_um": first_um,
            "other_r1_um": tuple(others) if self.other_r1_um else (),
        }
        return self.model_copy(update=changes)

    def object_pitch_um(self, pitch_um: float) -> float:
        """What one pixel spans at the object."""
        return pitch_um * self.distance_um / self.gap_um

    def colour_wavelengths_um(self, colours: int) -> tuple[float, ...]:
        given = self.wavelengths_um
        if len(given) == 2:
            raise ValueError("give one wavelength, or three")
        return given if len(given) == colours else (given[len(given) // 2],) * colours

    def check_resolved(self, pitch_um: float) -> None:
        r1_um = min(self.each_r1_um)
        if self.plate == "binary" and r1_um * self.magnification < _LEAST_R1_PX * pitch_um:
            raise ValueError(
                f"pixels of {pitch_um:g} µm cannot resolve the innermost zones of a plate with "
                f"r1 = {r1_um:g} µm; r1 must span {_LEAST_R1_PX} pixels, so bin less or check "
                "its unit"
            )

    def finest_line_um(self, pitch_um: float, region_um: float) -> float:
        """The narrowest line on the object that the zones, pixels and diffraction let through."""
        radius_um = min(region_um / 2, (self.aperture_um or math.inf) * self.magnification / 2)
        limits_um = [self.shadow_r1_um**2 / (2 * radius_um), pitch_um]
        if self.plate == "binary":  # the first zero of cos(π λ d f²)
            limits_um.append(math.sqrt(self.colour_wavelengths_um(1)[0] * self.gap_um / 2))
        return self.object_pitch_um(max(limits_um))
