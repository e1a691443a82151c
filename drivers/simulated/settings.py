"""What a profile can say of the simulated holographic camera and its sample."""

from typing import Annotated, Literal

from pydantic import Field

from unlensed.drivers import device

Sample = Literal["usaf", "cells", "blank", "fine-chart", "slide", "culture", "swimmers"]
LIVE_SAMPLES = "culture", "swimmers"
_Share = Annotated[float, Field(ge=0, le=1)]


class CameraSettings(device.Settings):
    """The light and the pixels are as the profile's `[optics]` says."""

    sample: Sample = Field("usaf", description="What is on the stage")
    drift: float = Field(0.01, ge=0, le=1, description="Sideways travel over travel in z")
    max_rate_hz: float = Field(40, gt=0, description="Frame rate with a small region")
    seed: int = Field(0, ge=0, description="For the noise, and for live samples")
    bayer: bool = Field(False, description="A colour sensor, RGGB")
    crosstalk: tuple[_Share, ...] = Field(
        (1, 0.12, 0.03, 0.18, 1, 0.25, 0.04, 0.3, 1),
        min_length=9,
        max_length=9,
        description="What its red, then green, then blue pixels take of red, green and blue light",
    )
    doubling_time_s: float = Field(60, gt=0, description="Of the culture")
    swimming_speed_mm_per_s: float = Field(0.04, ge=0, le=10, description="The swimmers' mean")
    repeat_px: int = Field(
        512,
        ge=128,
        le=2048,
        multiple_of=4,
        description="The width after which a live sample repeats",
    )
