"""What the user says about reading files, where they are silent or wrong."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from unlensed.drivers.camera.pixel_formats import PixelFormat
from unlensed.drivers.light.protocol import COLOURS
from unlensed.resources.settings import Settings


class Decoding(Settings):
    """How a file's numbers become pixels."""

    frame_size: str | None = Field(None, description="Of a file with no header, such as 640x480")
    pixel_format: str | None = Field(
        None,
        description="Of a file with no header, or of bytes saved as pixels, such as Mono16, "
        "BayerRG12p or SBGGR10_CSI2P",
    )
    bayer: Literal["RGGB", "GRBG", "GBRG", "BGGR", "none"] | None = Field(
        None, description="The colours of a raw mosaic's top left four pixels"
    )
    gamma: str | None = Field(
        None, description="How the file encodes light: linear, srgb, bt709, or a power such as 2.2"
    )
    orientation: Literal["stated", "stored"] | None = Field(
        None, description="Turn the picture as its file states, or keep its rows as stored"
    )

    @field_validator("gamma", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        return f"{value:g}" if isinstance(value, int | float) else value

    @field_validator("frame_size")
    @classmethod
    def _check_frame_size(cls, size: str | None) -> str | None:
        if size is None:
            return None
        if not (match := re.fullmatch(r"\s*([1-9]\d*)\s*[xX×]\s*([1-9]\d*)\s*", size)):
            raise ValueError("give the width and the height, such as 640x480")
        return f"{match[1]}x{match[2]}"

    @field_validator("pixel_format")
    @classmethod
    def _check_pixel_format(cls, name: str | None) -> str | None:
        if name is not None and not PixelFormat.named(name):
            raise ValueError(
                "use GenICam's name of a Mono, Bayer or RGB format, such as Mono12p, or "
                "libcamera's of a raw one, such as SRGGB10_CSI2P"
            )
        return name

    @field_validator("gamma")
    @classmethod
    def _check_gamma(cls, gamma: str | None) -> str | None:
        if gamma is None or (gamma := gamma.lower()) in ("linear", "srgb", "bt709"):
            return gamma
        if not (re.fullmatch(r"\d+(\.\d+)?", gamma) and 0.1 <= float(gamma) <= 10):
            raise ValueError("give linear, srgb, bt709, or a power from 0.1 to 10")
        return gamma

    @property
    def frame_shape(self) -> tuple[int, int] | None:
        """Height and width."""
        if not self.frame_size:
            return None
        width, height = map(int, self.frame_size.split("x"))
        return height, width

    @property
    def form(self) -> PixelFormat | None:
        return PixelFormat.named(self.pixel_format) if self.pixel_format else None


class Reading(Decoding):
    """Which frames to take from files, and how to decode them."""

    position: int | None = Field(None, ge=1, description="Which stage position, from 1")
    channel: Annotated[int, Field(ge=1)] | str | None = Field(
        None,
        union_mode="left_to_right",
        description="Which channel: its number from 1, its name, or red, green or blue",
    )
    variable: str | None = Field(
        None, description="Which array of a MAT, HDF5 or npz file, if it has several"
    )
    axes: str | None = Field(
        None,
        description="What the file's axes are, in stored order, such as t, tz or yxz: "
        "t time, p position, z height, c channel",
    )

    @field_validator("axes")
    @classmethod
    def _check_axes(cls, axes: str | None) -> str | None:
        letters = (axes or "").lower()
        known = set(letters) <= set("tpzcyx") and len(set(letters)) == len(letters)
        if not known or ("x" in letters) != ("y" in letters):
            raise ValueError("use each of t, p, z, c, y and x at most once, and y with x")
        return letters or None

    @property
    def colour(self) -> int | None:
        """0, 1 or 2 if the channel is named as red, green or blue."""
        name = str(self.channel).lower()
        return next((k for k, colour in enumerate(COLOURS) if colour == name), None)


AS_STATED = Reading()
