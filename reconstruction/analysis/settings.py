"""What to measure, apart from the measuring so that it imports quickly."""

from typing import Self

from pydantic import Field, model_validator

from unlensed.reconstruction.analysis.regions import Region
from unlensed.resources.settings import Settings


class MeasureSettings(Settings):
    refraction_increment: float = Field(
        default=0.18,
        ge=0.01,
        le=10,
        title="Refraction increment",
        description="Optical volume for each dry mass, in µm³/pg, which is also mL/g.",
    )
    min_diameter_um: float | None = Field(
        default=None, ge=0, title="Smallest diameter", description="Leave out smaller objects."
    )
    max_diameter_um: float | None = Field(
        default=None, gt=0, title="Largest diameter", description="Leave out larger objects."
    )
    min_depth_um: float | None = Field(
        default=None,
        ge=0,
        le=1e8,
        title="Nearest depth",
        description="Leave out objects that are nearer to the sensor.",
    )
    max_depth_um: float | None = Field(
        default=None,
        gt=0,
        le=1e8,
        title="Furthest depth",
        description="Leave out objects that are further from the sensor.",
    )
    region: Region | None = Field(
        default=None,
        title="Region",
        description="Leave out objects whose centre is outside a box, X,Y:X,Y, or a polygon of "
        "more corners, in µm.",
    )
    interval_s: float | None = Field(
        default=None,
        gt=0,
        title="Time between frames",
        description="Between time points, for files that state no times or wrong ones.",
    )

    follow_focus: bool = Field(
        default=True,
        title="Follow the focus over time",
        description="Autofocus at each time point, even if a distance is given.",
    )

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for name in ("diameter", "depth"):
            least, most = getattr(self, f"min_{name}_um"), getattr(self, f"max_{name}_um")
            if least and most and least >= most:
                raise ValueError(f"no {name} is at least {least:g} µm and at most {most:g} µm")
        return self
