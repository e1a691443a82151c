"""What `result.json` must hold to be exported or computed again. Other keys pass unchecked."""

from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, PositiveInt

from unlensed.app.recipe import Extras
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.optics import Optics

_Distances = Annotated[list[FiniteFloat], Field(min_length=1)]
_Length = Annotated[FiniteFloat, Field(gt=0)]


class _Weights(BaseModel):
    sha256: str | None = None


class _Report(BaseModel):
    weights: _Weights | None = None


class _Record(BaseModel):
    software_version: str
    method: str
    settings: dict[str, Any]
    report: _Report
    inputs: list[str] = []
    dark: list[str] = []
    background: list[str] = []
    psf: list[str] = []
    time_point: PositiveInt = 1
    first_frame: PositiveInt = 1
    time: AwareDatetime | None = None
    distance_source: str = "given"
    advice: list[str] = []
    reliable: bool | None = None
    extras: Extras = Extras()
    frames_crc32: list[int] | None = None
    references_crc32: dict[str, list[int]] | None = None


class _HologramRecord(_Record):
    optics: Optics
    distances_um: _Distances
    given_distances_um: _Distances = []
    black_level: FiniteFloat = 0.0
    dark_applied: bool
    background_applied: bool


class _PictureRecord(_Record):
    plate: Plate | None
    pitch_um: _Length | None
    bin: PositiveInt
    black_level: FiniteFloat
    centres_px: list[tuple[FiniteFloat, FiniteFloat]] | None
    object_pitch_um: _Length | None


def check_record(text: str, *, of_holograms: bool) -> None:
    """Strictly, as callers use the values as they stand."""
    (_HologramRecord if of_holograms else _PictureRecord).model_validate_json(text, strict=True)
