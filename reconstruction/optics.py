"""The geometry of an in-line hologram."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from unlensed.resources.settings import Settings

MAX_DISTANCE_UM = 1e8
MAX_FRAME_PIXELS = 160_000_000
_MAX_PIXELS_PER_WAVELENGTH = 50


class Optics(Settings):
    """A plane wave, or light from a small source, sampled by square pixels."""

    wavelength_um: float = Field(gt=0, description="Wavelength of the light in vacuum")
    pitch_um: float = Field(gt=0, le=1e4, description="Distance between pixel centres")
    medium_index: float = Field(
        default=1.0, ge=1, le=5, description="Refractive index between sample and sensor"
    )
    fill_factor: float = Field(
        default=1.0, gt=0, le=1, description="The share of a pixel's area that senses light"
    )
    source_distance_um: float | None = Field(
        default=None,
        gt=0,
        le=MAX_DISTANCE_UM,
        description="From a pinhole or LED to the sensor; none for a plane wave",
    )
    source_size_um: float = Field(
        default=0.0, ge=0, description="Diameter of an LED, or of the pinhole in front of it"
    )
    bandwidth_um: float = Field(
        default=0.0, ge=0, description="Full width of the light's spectrum at half its height"
    )
    axis_x_um: float = Field(
        default=0.0, description="How far right of the frame's centre the source stands"
    )
    axis_y_um: float = Field(
        default=0.0, description="How far below the frame's centre the source stands"
    )
    moves: Literal["sample", "sensor"] = Field(
        default="sample",
        description="What moves between heights. If the sensor does, the source's distance is "
        "that of the first frame",
    )

    @model_validator(mode="after")
    def _check_units(self) -> Self:
        if self.wavelength_um > _MAX_PIXELS_PER_WAVELENGTH * self.pitch_um:
            raise ValueError(
                f"a wavelength of {self.wavelength_um:g} µm is over {_MAX_PIXELS_PER_WAVELENGTH} "
                f"times the pitch of {self.pitch_um:g} µm; check both units"
            )
        if self.bandwidth_um >= self.wavelength_um:
            raise ValueError(
                f"a bandwidth of {self.bandwidth_um:g} µm is no less than the wavelength; "
                "check its unit"
            )
        return self

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.source_distance_um is None:
            if self.source_size_um:
                raise ValueError("a source's size means nothing without the source's distance")
        elif self.source_size_um >= self.source_distance_um:
            raise ValueError(
                f"a source of {self.source_size_um:g} µm is as wide as it is far; check both units"
            )
        return self

    def magnification(self, distance_um: float) -> float:
        """Of the shadow of a sample that is this far from the sensor."""
        if (source_um := self.source_distance_um) is None:
            return 1.0
        if distance_um >= source_um:
            raise ValueError(
                f"a sample {distance_um:g} µm from the sensor is not in front of a source "
                f"{source_um:g} µm from it; both distances count from the sensor"
            )
        return source_um / (source_um - distance_um)

    def at_sample(self, distance_um: float) -> "Optics":
        """The plane-wave optics that a sample at this distance sees: its pixels are smaller."""
        if self.source_distance_um is None:
            return self
        return Optics(
            wavelength_um=self.wavelength_um,
            pitch_um=self.pitch_um,
            medium_index=self.medium_index,
            fill_factor=self.fill_factor,
            bandwidth_um=self.bandwidth_um,
        ).model_copy(update={"pitch_um": self.pitch_um / self.magnification(distance_um)})

    def on_result(self, distance_um: float, pitch_um: float) -> Self:
        """As if a result of this pitch lay on a sensor: what other depths are refocused with."""
        light = {"pitch_um": pitch_um}
        if (source_um := self.source_distance_um) is not None:
            shrink = 1 / self.magnification(distance_um)
            light |= {
                "source_distance_um": source_um - distance_um,
                "axis_x_um": self.axis_x_um * shrink,
                "axis_y_um": self.axis_y_um * shrink,
            }
        return self.model_copy(update=light)

    def in_light(self, wavelength_um: float) -> Self:
        return self.model_copy(update={"wavelength_um": wavelength_um})

    def raised(self, by_um: float) -> Self:
        """For a frame that is so much further from the sample than the first."""
        if self.source_distance_um is None or self.moves == "sample":
            return self
        return self.model_copy(update={"source_distance_um": self.source_distance_um + by_um})

    def cut(self, shape: tuple[int, int], rows: slice, columns: slice) -> Self:
        """For a part of frames of this shape, whose centre lies elsewhere under the source."""
        if self.source_distance_um is None:
            return self
        down, right = (
            (sum(part.indices(n)[:2]) - n) / 2 * self.pitch_um
            for part, n in zip((rows, columns), shape, strict=True)
        )
        axis = {"axis_y_um": self.axis_y_um - down, "axis_x_um": self.axis_x_um - right}
        return self.model_copy(update=axis)

    @property
    def medium_wavelength_um(self) -> float:
        return self.wavelength_um / self.medium_index

    @property
    def depth_of_field_um(self) -> float:
        """The defocus that turns the finest fringe the pixels can hold by a quarter wave."""
        finest_um = max(self.pitch_um, self.medium_wavelength_um / 2)
        return 2 * finest_um**2 / self.medium_wavelength_um

    def fresnel_px(self, distance_um: float) -> float:
        """λz / p²: the width of a point's fringes that the pixels resolve."""
        return self.medium_wavelength_um * distance_um / self.pitch_um**2

    def phase_feature_um(self, span_um: float) -> float:
        """The widest feature whose phase a stack of this span measures; it grows as √span.

        Wider ones change by under 0.15 rad from the first height to the last.
        """
        return math.sqrt(math.pi * self.medium_wavelength_um * span_um / 0.15) / 2

    def span_for_um(self, feature_um: float) -> float:
        """The span of heights that measures the phase of a feature this wide."""
        return (feature_um / self.phase_feature_um(1)) ** 2

    def binned(self, factor: int) -> "Optics":
        if factor == 1:
            return self
        return self.model_copy(update={"pitch_um": self.pitch_um * factor, "fill_factor": 1.0})

    def margin_px(self, distance_um: float, most: int) -> int:
        """How far a point's fringes spread each way, capped at `most`."""
        if self.source_distance_um is not None:
            plain_um = distance_um / self.magnification(distance_um)
            return self.at_sample(distance_um).margin_px(plain_um, most)
        nyquist = 0.5 / self.pitch_um
        axial_squared = self.medium_wavelength_um**-2 - 2 * nyquist**2
        if axial_squared <= 0:
            return most
        steepest_ray_um = abs(distance_um) * nyquist / math.sqrt(axial_squared)
        # The fringes fade over a few Fresnel lengths past the steepest ray.
        fade_um = 2 * math.sqrt(self.medium_wavelength_um * abs(distance_um))
        return min(math.ceil((steepest_ray_um + fade_um) / self.pitch_um) + 4, most)
