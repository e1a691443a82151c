"""The geometry of a camera that is a zone plate in front of a sensor."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from unlensed.resources.settings import Settings

RGB_WAVELENGTHS_UM = 0.615, 0.540, 0.455
MAX_PHASES, MAX_GAP_UM = 4, 1e6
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

    @model_validator(mode="after")
    def _check_units(self) -> Self:
        if self.distance_um < self.gap_um:
            raise ValueError(
                f"the object's distance of {self.distance_um:g} µm is less than the gap of "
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

    def object_pitch_um(self, pitch_um: float) -> float:
        """What one pixel spans at the object."""
        return pitch_um * self.distance_um / self.gap_um

    def colour_wavelengths_um(self, colours: int) -> tuple[float, ...]:
        given = self.wavelengths_um
        if len(given) == 2:
            raise ValueError("give one wavelength, or three")
        return given if len(given) == colours else (given[len(given) // 2],) * colours

    def check_resolved(self, pitch_um: float) -> None:
        if self.plate == "binary" and self.shadow_r1_um < _LEAST_R1_PX * pitch_um:
            raise ValueError(
                f"pixels of {pitch_um:g} µm cannot resolve the innermost zones of a plate with "
                f"r1 = {self.r1_um:g} µm; r1 must span {_LEAST_R1_PX} pixels, so bin less or check "
                "its unit"
            )

    def finest_line_um(self, pitch_um: float, region_um: float) -> float:
        """The narrowest line on the object that the zones, pixels and diffraction let through."""
        radius_um = min(region_um / 2, (self.aperture_um or math.inf) * self.magnification / 2)
        limits_um = [self.shadow_r1_um**2 / (2 * radius_um), pitch_um]
        if self.plate == "binary":  # the first zero of cos(π λ d f²)
            limits_um.append(math.sqrt(self.colour_wavelengths_um(1)[0] * self.gap_um / 2))
        return self.object_pitch_um(max(limits_um))
