"""The FZA methods' settings, apart from the methods so that they import without torch."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from unlensed.resources.settings import Settings


class LinearSettings(Settings):
    """There is nothing to choose."""


class _Regularised(Settings):
    strength: float = Field(
        1, ge=0.01, le=100, description="Of the prior, over what the noise calls for"
    )
    refit: bool = Field(True, description="Correct gains, centres and r1 from the data")


class VariationSettings(_Regularised):
    iterations: int | None = Field(
        None, ge=4, le=10_000, description="The most; it stops sooner once it has converged"
    )


class SamplerSettings(_Regularised):
    weights: Path | None = Field(None, description="Your own; by default the shipped ones")
    schedule: Literal["short", "published"] = Field(
        "short", description="published takes 1,000 levels from pure noise"
    )
    levels: int | None = Field(
        None, ge=2, le=10_000, description="Of noise, with two network calls each; by default 16"
    )
    data_weights: tuple[Annotated[float, Field(gt=0, lt=2)], ...] = Field(
        (), max_length=2, description="v1 and v2 of the published schedule; by default the paper's"
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same picture")
