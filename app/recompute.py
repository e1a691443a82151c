"""Making a result again from its record, by today's method."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from unlensed.app.errors import naming
from unlensed.app.quantities import split_name
from unlensed.app.recipe import Extras, Recipe
from unlensed.app.request import FILE_KINDS
from unlensed.app.storage import provenance
from unlensed.app.storage.recording import Recording, Stack, read_frames
from unlensed.app.storage.results import RECORD, read_record, reconstruct_into
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.methods import Method, method_named
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, unwatched
from unlensed.reconstruction.version import software_version

_ORIGIN = "time_point", "first_frame", "time", "short", "simulated", "distance_source", "search"
_Files = dict[str, tuple[Path, ...]]


def recompute(
    result: Path,
    folder: Path,
    device: str = "auto",
    monitor: Monitor = unwatched,
    *,
    inputs: Sequence[Path] = (),
) -> dict[str, Any]:
    """With the frames, references, distances and settings that made it. `inputs` may have moved.

    The method and the shipped weights are this release's, and the advice says where they differ.
    """
    record = read_record(result := Path(result))
    files = _files(result, record, inputs)
    recording, time_point = Recording(*files["inputs"]), record.get("time_point", 1)
    with naming(f"{result / RECORD}:"):
        method = method_named(record["method"], mode="holography" if "optics" in record else "fza")
        settings, notes = _todays_settings(record, method)
    notes += _weights_notes(record, method, settings)

    frames = (_shadows if method.mode == "fza" else _holograms)(recording, record, files)
    if (changed := provenance.changed_input(record, frames)) == "frames":
        raise _other_frames(record, files)
    if changed:
        raise ValueError(f"the {changed} has changed since {result} was made")
    if "references_crc32" not in record and (kinds := provenance.references_of(frames)):
        notes.append(f"The old record has no checksum to check the {' and '.join(kinds)} against.")
    origin = {key: record[key] for key in _ORIGIN if key in record}
    origin |= {kind: list(map(str, paths)) for kind, paths in files.items()}
    origin["advice"] = [*notes, *recording.notes(time_point)]
    recipe = Recipe(
        method=method.name,
        settings=dict(settings),
        device=device,
        extras=Extras(**record.get("extras", {})),
    )
    return reconstruct_into(folder, frames, recipe, origin, monitor)


def _files(result: Path, record: dict[str, Any], inputs: Sequence[Path]) -> _Files:
    files = {
        kind: tuple(result.absolute() / name for name in record.get(kind, ()))
        for kind in ("inputs", *FILE_KINDS)
    }
    files["inputs"] = tuple(path.absolute() for path in inputs) or files["inputs"]
    if not files["inputs"]:
        raise ValueError(f"{result} was made from live frames that were not kept")
    for kind, paths in files.items():
        for path in (path for path in paths if not path.exists()):
            mend = "give its new place after the result" if kind == "inputs" else "put it back"
            raise ValueError(f"{path} has gone; {mend}")
    return files


def _todays_settings(record: dict[str, Any], method: Method) -> tuple[BaseModel, list[str]]:
    """Those of another release may hold some that the method no longer takes."""
    stored, then, now = record["settings"], record["software_version"], software_version()
    if then == now:
        return method.settings(**stored), []
    try:
        method.settings(**stored)
        refused: set[object] = set()
    except ValidationError as error:
        refused = {each["loc"][0] for each in error.errors() if each["loc"]}
    notes = [
        f"The original is from Unlensed {then}. This was made by today's {method.name}, of "
        f"Unlensed {now}, so it may differ."
    ]
    if dropped := [f"{split_name(x)[0]} = {stored[x]}" for x in stored if x in refused]:
        notes.append(f"Today's method does not take {', '.join(dropped)}.")
    return method.settings(**{x: stored[x] for x in stored if x not in refused}), notes


def _weights_notes(record: dict[str, Any], method: Method, settings: BaseModel) -> list[str]:
    if not provenance.weights_changed(record, method, settings):
        return []
    weights = method.weights(settings)
    shipped = method.weights(settings.model_copy(update={"weights": None}))
    assert weights and shipped
    if weights.resolve() != shipped.resolve():
        fault = "has changed since this result was made" if weights.exists() else "has gone"
        raise ValueError(f"{weights} {fault}")
    return ["The original used the weights shipped with an earlier release, and this used today's."]


def _other_frames(record: dict[str, Any], files: _Files) -> ValueError:
    # A picture's checksums are of its frames less the dark.
    dark = "" if "optics" in record else ", or their dark frame has changed"
    return ValueError(f"{files['inputs'][0]} does not hold the frames of this result{dark}")


def _holograms(recording: Recording, record: dict[str, Any], files: _Files) -> Holograms | Shadows:
    distances_um = record.get("given_distances_um", record["distances_um"])
    first = record.get("first_frame", 1) - 1
    stack = recording.stack(record.get("time_point", 1) - 1)
    if len(images := stack.images[first : first + len(distances_um)]) < len(distances_um):
        raise _other_frames(record, files)
    return recording.holograms(
        Stack(images, distances_um),
        Optics(**record["optics"]),
        dark=files["dark"],
        background=files["background"],
        black_level=record.get("black_level", 0.0),
    )


def _shadows(recording: Recording, record: dict[str, Any], files: _Files) -> Holograms | Shadows:
    plate = record["plate"] and Plate(**record["plate"])
    psfs = read_frames(files["psf"]) if files["psf"] else None
    sizes = {key: record[key] for key in ("pitch_um", "bin", "black_level", "centres_px")}
    if not recording.fza:
        return Shadows(recording.fza_files(files["dark"]), plate=plate, psfs=psfs, **sizes)
    stored = recording.shadows(record.get("time_point", 1) - 1)
    return replace(stored, plate=plate, psfs=psfs or stored.psfs, **sizes)
