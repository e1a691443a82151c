"""What `result.json` must hold to be exported or computed again. Other keys pass unchecked."""

from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, PositiveInt

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.registry import DEFAULT_MODALITY
from unlensed.app.modalities.modality import Modality, modalities, modality_named
from unlensed.app.modalities.recipe import Extras
from unlensed.app.modalities.records import Record
from unlensed.app.storage.records import RECORD, read_json, reading_record
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.reading import AS_STATED, Reading

FORMAT_VERSION = 1


class _Weights(BaseModel):
    sha256: str | None = None


class _Report(BaseModel):
    weights: _Weights | None = None


class _Record(BaseModel):
    software_version: str
    modality: str = DEFAULT_MODALITY
    method: str
    settings: dict[str, Any]
    report: _Report
    inputs: list[str] = []
    dark: list[str] = []
    background: list[str] = []
    flat: list[str] = []
    psf: list[str] = []
    time_point: PositiveInt = 1
    at: dict[str, PositiveInt] = {}
    first_frame: PositiveInt = 1
    time: AwareDatetime | None = None
    time_s: FiniteFloat | None = None
    sample: str = ""
    reading: Reading = AS_STATED
    intent: Intent = Intent()
    median_background: bool = False
    distance_source: str = "given"
    advice: list[str] = []
    reliable: bool | None = None
    extras: Extras = Extras()
    frames_crc32: list[int] | None = None
    references_crc32: dict[str, list[int]] | None = None


class Contents(BaseModel):
    channels: list[Channel] = Field(min_length=1)
    grid: Grid


def modality_of(record: Record) -> Modality[Any]:
    if "modality" in record:
        return modality_named(record["modality"])
    recognising = (each for each in modalities() if each.records.recognises(record))
    return next(recognising, modality_named(DEFAULT_MODALITY))


def read_record(folder: Path) -> Record:
    """Read and check it. The check is strict, as callers use the values as they stand."""
    try:
        with reading_record(path := folder / RECORD):
            record = read_json(path, FORMAT_VERSION)
            text = path.read_text("utf-8-sig")
            _Record.model_validate_json(text, strict=True)
            if "modality" in record:
                Contents.model_validate_json(text, strict=True)
            if model := modality_of(record).records.model:
                model.model_validate_json(text, strict=True)
    except FileNotFoundError:
        raise ValueError(f"{folder} is not a result: it has no {RECORD}") from None
    return record
