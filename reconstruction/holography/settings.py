"""The holographic methods' settings, apart from the methods so that they import without torch."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from unlensed.resources.settings import Settings


class HolographySettings(Settings):
    tilt: bool = Field(True, description="Find the tilt of the sample, and focus all of it")


class AsmSettings(HolographySettings):
    pad: bool = Field(True, description="Keep fringes from wrapping around the edges")


class IterativeSettings(HolographySettings):
    weight: float | None = Field(
        None, ge=0, le=1, description="Of total variation; by default chosen from the data"
    )
    iterations: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="The most; it stops sooner once it has converged, unless it upsamples",
    )


class MultiHeightSettings(IterativeSettings):
    solver: Literal["accelerated", "classic"] = Field(
        "accelerated", description="classic is alternating projection, with no regularisation"
    )
    align: bool = Field(True, description="Correct drift, height errors and a reversed order")
    feature_size_um: float | None = Field(
        None, gt=0, description="The widest feature whose phase you need; checks the spacing"
    )
    upsample: int = Field(
        1, ge=1, le=4, description="Solve on this many times as many pixels each way"
    )

    @model_validator(mode="after")
    def _check_solver(self) -> Self:
        if self.upsample > 1 and self.solver == "classic":
            raise ValueError("the classic solver cannot upsample; use the default solver")
        return self


class CompressiveSettings(IterativeSettings):
    model: Literal["nonlinear", "linear"] = Field(
        "nonlinear", description="linear is the published ISTA form, for weak objects"
    )


class IstaHoloSettings(HolographySettings):
    weights: Path | None = Field(None, description="Your own; by default the shipped ones")


FocusMetric = Literal["rings", "tog"]
