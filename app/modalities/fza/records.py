"""What `result.json` holds of FZA frames."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tifffile
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.quantities import LENGTH, split_name
from unlensed.app.common.result import Result
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.fza.loading import cut_from_files, cut_shadows, read_files
from unlensed.app.modalities.fza.results import centred_grid, image_channel
from unlensed.app.modalities.fza.setup import FzaBench
from unlensed.app.modalities.given import Given
from unlensed.app.modalities.recipe import Extras
from unlensed.app.modalities.records import Record, Records, changed_fields
from unlensed.reconstruction.core.pixels import demosaiced
from unlensed.reconstruction.fza.corrections import Corrections
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import Shadows

_SIZES = "pitch_um", "bin", "black_level", "centres_px"
_IF_ANY = "corners_px", "cut_by", "distance_is_guessed"
_Length = Annotated[FiniteFloat, Field(gt=0)]


class _Facts(BaseModel):
    plate: Plate | None
    pitch_um: _Length | None
    bin: PositiveInt
    black_level: FiniteFloat
    centres_px: list[tuple[FiniteFloat, FiniteFloat]] | None
    object_pitch_um: _Length | None
    corrections: Corrections = Corrections()
    corners_px: list[tuple[int, int]] | None = None
    cut_by: FzaBench | None = None
    distance_is_guessed: bool = False


def _facts(shadows: Shadows, result: Result, extras: Extras) -> Record:
    plate = shadows.plate
    return {
        "plate": plate and plate.model_dump(mode="json"),
        **{name: getattr(shadows, name) for name in _SIZES},
        "object_pitch_um": plate and plate.object_pitch_um(shadows.binned_pitch_um),
        "corrections": shadows.corrections.model_dump(mode="json", exclude_defaults=True),
        **{name: value for name in _IF_ANY if (value := getattr(shadows, name))},
    }


def _references(shadows: Shadows) -> dict[str, list[np.ndarray]]:
    kinds = {"psf": shadows.psfs, "background": shadows.backgrounds, "flat": shadows.flats}
    return {kind: list(images) for kind, images in kinds.items() if images}


def _demosaiced(shadows: Shadows) -> Shadows:
    if not shadows.bayers:
        return shadows
    changes: dict[str, Any] = {
        name: list(map(demosaiced, images, shadows.bayers))
        for name in ("frames", "flats")
        if (images := getattr(shadows, name))
    }
    return replace(shadows, **changes)


def _reload(stack: Stack, given: Given, record: Record) -> Shadows:
    facts = {name: record[name] for name in (*_SIZES, *_IF_ANY) if name in record}
    facts["plate"] = record["plate"] and Plate(**record["plate"])
    facts["corrections"] = Corrections(**record.get("corrections", {}))
    if stack.profile:
        return replace(cut_shadows(stack, {}, given), **facts)
    if table := record.get("cut_by"):
        return replace(cut_from_files(stack, given, FzaBench(**table), record["pitch_um"]), **facts)
    return read_files(stack, given, **facts)


def _differences(record: Record, shadows: Shadows) -> Iterator[str]:
    found = record.get("distance_source") == "autofocus"
    yield from changed_fields(record.get("corrections", {}), shadows.corrections)
    for name in _SIZES:
        if not (found and name == "centres_px") and not np.array_equal(
            record[name], getattr(shadows, name)
        ):
            yield split_name(name)[0].replace("_", " ")
    if bool(record["plate"]) != bool(shadows.plate):
        yield "plate"
    elif shadows.plate:
        yield from changed_fields(record["plate"], shadows.plate, "distance_um" if found else "")


def _place(record: Record) -> str:
    if not (plate := record["plate"]):
        return " with a measured PSF"
    source = record.get("distance_source", "given")
    return f" at {LENGTH.format(plate['distance_um'], 4)} ({source})"


def _contents(folder: Path, record: Record) -> tuple[list[Channel], Grid]:
    with tifffile.TiffFile(folder / image_channel(1).file) as tiff:
        planes, shape = len(tiff.pages), tiff.pages.first.shape
    plate = record["plate"] and Plate(**record["plate"])
    sensor_pitch_um = record["pitch_um"] and record["pitch_um"] * record["bin"]
    return [image_channel(planes)], centred_grid(shape, sensor_pitch_um, plate)


PICTURE_RECORDS = Records[Shadows](
    model=_Facts,
    facts=_facts,
    shared=("pitch_um", "bin"),
    references=_references,
    frames_include="dark frame",
    as_kept=_demosaiced,
    reload=_reload,
    differences=_differences,
    place=_place,
    recognises=lambda record: "bin" in record,
    contents=_contents,
)
