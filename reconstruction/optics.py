"""The geometry of an in-line hologram."""

import math
from typing import Self

from pydantic import Field, model_validator

from unlensed.resources.settings import Settings

MAX_DISTANCE_UM = 1e8
MAX_FRAME_PIXELS = 160_000_000
_MAX_PIXELS_PER_WAVELENGTH = 50


class Optics(Settings):
    """Plane-wave illumination, sampled by square pixels."""

    wavelength_um: float = Field(gt=0, description="Wavelength of the light in vacuum")
    pitch_um: float = Field(gt=0, le=1e4, description="Distance between pixel centres")
    medium_index: float = Field(
        default=1.0, ge=1, le=5, description="Refractive index between sample and sensor"
    )

    @model_validator(mode="after")
    def _check_units(self) -> Self:
        if self.wavelength_um > _MAX_PIXELS_PER_WAVELENGTH * self.pitch_um:
            raise ValueError(
                f"a wavelength of {self.wavelength_um:g} µm is over {_MAX_PIXELS_PER_WAVELENGTH} "
                f"times the pitch of {self.pitch_um:g} µm; check both units"
            )
        return self

    @property
    def medium_wavelength_um(self) -> float:
        return self.wavelength_um / self.medium_index

    @property
    def depth_of_field_um(self) -> float:
        """The defocus that turns the finest fringe the pixels can hold by a quarter wave."""
        finest_um = max(self.pitch_um, self.medium_wavelength_um / 2)
        return 2 * finest_um**2 / self.medium_wavelength_um

    def phase_feature_um(self, span_um: float) -> float:
        """The widest feature whose phase a stack of this span measures; it grows as √span.

        Wider ones change by under 0.15 rad from the first height to the last.
        """
        return math.sqrt(math.pi * self.medium_wavelength_um * span_um / 0.15) / 2

    def span_for_um(self, feature_um: float) -> float:
        """The span of heights that measures the phase of a feature this wide."""
        return (feature_um / self.phase_feature_um(1)) ** 2

    def binned(self, factor: int) -> "Optics":
        return self.model_copy(update={"pitch_um": self.pitch_um * factor})

    def margin_px(self, distance_um: float, most: int) -> int:
        """How far a point's fringes spread each way, capped at `most`."""
        nyquist = 0.5 / self.pitch_um
        axial_squared = self.medium_wavelength_um**-2 - 2 * nyquist**2
        if axial_squared <= 0:
            return most
        steepest_ray_um = abs(distance_um) * nyquist / math.sqrt(axial_squared)
        # The fringes fade over a few Fresnel lengths past the steepest ray.
        fade_um = 2 * math.sqrt(self.medium_wavelength_um * abs(distance_um))
        return min(math.ceil((steepest_ray_um + fade_um) / self.pitch_um) + 4, most)
