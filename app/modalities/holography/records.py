"""What `result.json` holds of holograms."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.result import Result
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.given import Given
from unlensed.app.modalities.holography.light import Light
from unlensed.app.modalities.holography.loading import read_holograms
from unlensed.app.modalities.holography.results import AMPLITUDE, OPTICAL_PATH, phase_channel
from unlensed.app.modalities.recipe import Extras
from unlensed.app.modalities.records import Record, Records, changed_fields
from unlensed.reconstruction.colour.holograms import ColourHolograms
from unlensed.reconstruction.core.saturation import saturated_share
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.optics import Optics

_SAME_UM = 1e-3
_NOTABLY_SATURATED = 0.001  # a share of the frame
_Distances = Annotated[list[FiniteFloat], Field(min_length=1)]


class _Facts(BaseModel):
    optics: Optics
    distances_um: _Distances
    given_distances_um: _Distances = []
    black_level: FiniteFloat = 0.0
    dark_applied: bool
    background_applied: bool
    colours_um: list[FiniteFloat] = []
    crosstalk: list[FiniteFloat] = []
    wavelengths_um: list[FiniteFloat] = []


def _facts(holograms: Holograms, result: Result, extras: Extras) -> Record:
    return {
        "extras": extras.model_dump(mode="json"),
        "optics": holograms.optics.model_dump(exclude_defaults=True)
        | {"medium_index": holograms.optics.medium_index},
        **{key: values for key, values in _lights(holograms).items() if values},
        "given_distances_um": list(holograms.distances_um),
        "distances_um": result.report.get("distances_um", list(holograms.distances_um)),
        "black_level": holograms.black_level if holograms.dark is None else 0.0,
        "bayer": holograms.bayer,
        "dark_applied": holograms.dark is not None,
        "background_applied": holograms.background is not None,
        "advice": _saturation_advice(holograms, result),
    }


def _lights(holograms: Holograms) -> dict[str, list[float]]:
    colour = holograms if isinstance(holograms, ColourHolograms) else None
    return {
        "colours_um": list(colour.colours_um) if colour else [],
        "crosstalk": list(colour.crosstalk) if colour else [],
        "wavelengths_um": list(holograms.wavelengths_um or ()),
    }


def _as_kept(holograms: Holograms) -> Holograms:
    return holograms if isinstance(holograms, ColourHolograms) else holograms.in_one_channel()


def _saturation_advice(holograms: Holograms, result: Result) -> list[str]:
    if "saturated_pixels" in result.report:  # the method has seen to them
        return []
    share = saturated_share(holograms.frames[0])
    return [f"{share:.1%} of the frame is saturated."] if share > _NOTABLY_SATURATED else []


def _references(holograms: Holograms) -> dict[str, list[np.ndarray]]:
    references = {"dark": holograms.dark, "background": holograms.background}
    return {kind: [image] for kind, image in references.items() if image is not None}


def _given_distances_um(record: Record) -> list[float]:
    return list(record.get("given_distances_um") or record["distances_um"])


def _reload(stack: Stack, given: Given, record: Record) -> Holograms:
    distances_um = _given_distances_um(record)
    stack = stack.part(record.get("first_frame", 1) - 1, len(distances_um))
    if len(stack.images) < len(distances_um):
        raise ValueError(f"{stack.origin['inputs'][0]} does not hold the frames of this result")
    colours_um, crosstalk = (tuple(record.get(key, ())) for key in ("colours_um", "crosstalk"))
    if colours_um:  # frames that were kept are plain arrays, which say nothing of their mosaic
        mosaics = bool(record.get("bayer")) and stack.images[0].read().ndim == 3
        stack = replace(stack, bayer=record.get("bayer"), in_turn=stack.in_turn or mosaics)
    light = Light(Optics(**record["optics"]), colours_um, crosstalk)
    return read_holograms(stack, distances_um, light, given, record.get("black_level", 0.0))


def _differences(record: Record, holograms: Holograms) -> Iterator[str]:
    yield from changed_fields(record["optics"], holograms.optics)
    for key, values in _lights(holograms).items():
        if record.get(key, []) != values:
            yield key if key == "crosstalk" else "wavelength"
    if holograms.dark is None and record.get("black_level", 0) != holograms.black_level:
        yield "black level"
    if record.get("bayer", holograms.bayer) != holograms.bayer:
        yield "Bayer pattern"
    if "search" not in record:  # an older record has only the distances that came of the search
        then, now = np.array(_given_distances_um(record)), np.array(holograms.distances_um)
        if record.get("distance_source") == "autofocus":
            then, now = np.sort(then - then.min()), np.sort(now - now.min())
        if then.shape != now.shape or not np.allclose(then, now, rtol=0, atol=_SAME_UM):
            yield "distance"


def _place(record: Record) -> str:
    return f" at {record['distances_um'][0]:.6g} µm ({record.get('distance_source', 'given')})"


def _contents(folder: Path, record: Record) -> tuple[list[Channel], Grid]:
    optics = Optics(**record["optics"])
    channels = [AMPLITUDE, phase_channel(optics, Extras(**record.get("extras", {})))]
    if (folder / OPTICAL_PATH.file).exists():
        channels.append(OPTICAL_PATH)
    return channels, Grid(pitch_um=optics.pitch_um, z_um=record["distances_um"][0])


HOLOGRAM_RECORDS = Records[Holograms](
    model=_Facts,
    facts=_facts,
    shared=("optics", "colours_um"),
    references=_references,
    as_kept=_as_kept,
    reload=_reload,
    differences=_differences,
    place=_place,
    frame_pitch_um=lambda record: record["optics"]["pitch_um"],
    recognises=lambda record: "optics" in record,
    contents=_contents,
)
