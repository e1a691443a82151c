"""What a camera driver provides."""

import re
import time
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from pydantic import Field, model_serializer, model_validator

from unlensed.drivers.device import DeviceError
from unlensed.resources.settings import Settings


class Region(Settings):
    """A part of the sensor, in binned pixels."""

    x: int = Field(0, ge=0)
    y: int = Field(0, ge=0)
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    centred: bool = Field(False, description="In a request: ignore x and y")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if not (
            match := re.fullmatch(
                r"(\d+)[x×*](\d+)(?:\+(\d+)\+(\d+))?", "".join(value.lower().split())
            )
        ):
            raise ValueError(f"{value!r} is not a region like 1024x1024 or 1024x1024+200+100")
        width, height, x, y = match.groups()
        return {"width": width, "height": height, "x": x or 0, "y": y or 0, "centred": x is None}

    @model_serializer
    def _to_text(self) -> str:
        return str(self)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def placed_in(self, width: int, height: int) -> "Region | None":
        """With its own x and y, even if it was only centred. None if it does not fit."""
        x, y = (width - self.width) // 2, (height - self.height) // 2
        x, y = (x, y) if self.centred else (self.x, self.y)
        fits = 0 <= x <= width - self.width and 0 <= y <= height - self.height
        return Region(x=x, y=y, width=self.width, height=self.height) if fits else None

    def __str__(self) -> str:
        return f"{self.width}x{self.height}" + ("" if self.centred else f"+{self.x}+{self.y}")


class Capture(Settings):
    """How frames are taken. In a request, None leaves a value as it is."""

    exposure_s: float | None = Field(None, gt=0, description="Exposure time")
    gain_db: float | None = Field(None, description="Gain")
    binning: int = Field(1, ge=1, le=16, description="Pixels combined along each side")
    pixel_format: str | None = Field(None, description="The camera's name for it, such as Mono12")
    region: Region | None = Field(None, description="WIDTHxHEIGHT+X+Y; the whole sensor if absent")


@dataclass(frozen=True)
class CameraInfo:
    """What a camera offers at its present settings. A range is None if there is no control."""

    name: str
    width: int
    height: int
    exposure_range_s: tuple[float, float] | None = None
    gain_range_db: tuple[float, float] | None = None
    binnings: tuple[int, ...] = (1,)
    pixel_formats: tuple[str, ...] = ()
    patience_s: float = 3.0
    """How long past its exposure a frame may take before the camera counts as silent."""


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray
    """(y, x) or (y, x, RGB). The frame's own copy, and read-only."""
    number: int
    """The camera's count. It rises by one unless a frame was lost; it may restart at `start`."""
    capture: Capture
    full_scale: float
    """The value of a saturated pixel."""
    bayer: str | None = None
    """The colours of the top left four pixels, such as RGGB, if this is a raw mosaic."""
    time_s: float = field(default_factory=time.time)
    black_level: float | None = None
    """What a pixel reads in the dark, in these pixels' counts, if the camera says."""

    def __post_init__(self) -> None:
        self.pixels.flags.writeable = False


class IncompleteFrame(DeviceError):
    """One frame was damaged on its way. The next may be fine."""


class Camera(Protocol):
    """Used from one thread only."""

    @property
    def info(self) -> CameraInfo: ...

    def configure(self, capture: Capture) -> Capture:
        """While stopped. Returns what the camera really took, with the region filled in."""

    def start(self, *, once: bool) -> None:
        """Every frame read from now on is exposed after this call. With `once`, one is enough."""

    def read(self, timeout_s: float) -> Frame | None: ...

    def stop(self) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Feature:
    name: str
    category: str
    kind: str
    """integer, float, boolean, enumeration, string or command."""
    value: str
    writable: bool
    choices: tuple[str, ...] = ()
    help: str = ""


@runtime_checkable
class HasFeatures(Protocol):
    """A camera with more settings than `Capture` holds."""

    def features(self) -> list[Feature]: ...

    def set_feature(self, name: str, value: str) -> Capture:
        """While stopped. Returns the capture settings, which a feature may change."""


@runtime_checkable
class Explains(Protocol):
    """A camera whose frames depend on something else, and may be long in coming."""

    def why_waiting(self) -> str | None:
        """After a `read` that gave nothing: a sentence for the user."""


@runtime_checkable
class Queues(Protocol):
    """A camera that keeps every frame until it is read."""

    def skip_to_newest(self) -> None: ...


def checked_region(capture: Capture, info: CameraInfo) -> Region:
    """Refuse what the camera cannot do, and return the region to read."""
    for name, value, span, unit in (
        ("exposure", capture.exposure_s, info.exposure_range_s, "s"),
        ("gain", capture.gain_db, info.gain_range_db, "dB"),
    ):
        if value is not None and span is None:
            raise DeviceError(f"{info.name} has no {name} control")
        if value is not None and span and not span[0] <= value <= span[1]:
            raise DeviceError(
                f"{info.name} takes {name} from {span[0]:g} to {span[1]:g} {unit}, not {value:g}"
            )
    check_modes(capture, info)
    region = capture.region or Region(width=info.width, height=info.height)
    if not (placed := region.placed_in(info.width, info.height)):
        raise DeviceError(f"the region {region} is off the {info.width}x{info.height} sensor")
    return placed


def check_modes(capture: Capture, info: CameraInfo) -> None:
    for name, value, offered in (
        ("binning", capture.binning, info.binnings),
        ("pixel format", capture.pixel_format, info.pixel_formats),
    ):
        if value is not None and value not in offered:
            choices = ", ".join(map(str, offered)) or "no choice"
            raise DeviceError(f"{info.name} has no {name} {value}; it offers {choices}")


def full_scale_of(pixels: np.ndarray, bits: int | None = None) -> float:
    """For cameras that do not say: the most that the pixels' type holds."""
    if bits:
        return float(2**bits - 1)
    return float(np.iinfo(pixels.dtype).max) if pixels.dtype.kind == "u" else float("inf")
