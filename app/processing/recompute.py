"""Making a result again from its record, by today's method."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from unlensed.app.common.errors import naming
from unlensed.app.common.quantities import split_name
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.opening import open_frames, run_folder
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.given import FILE_KINDS, Given
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.app.modalities.records import Record
from unlensed.app.processing import provenance
from unlensed.app.processing.result_record import modality_of, read_record
from unlensed.app.processing.solving import reconstruct_into
from unlensed.app.runs.shots import TIME
from unlensed.app.storage.records import RECORD
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.reading import Reading
from unlensed.reconstruction.methods import Method
from unlensed.reconstruction.result import Monitor, unwatched
from unlensed.reconstruction.version import software_version

_ORIGIN = (
    "time_point",
    "at",
    "first_frame",
    "time",
    "time_s",
    "sample",
    "reading",
    "intent",
    "median_background",
    "short",
    "simulated",
    "distance_source",
    "search",
)
_Files = dict[str, tuple[Path, ...]]


def recompute(
    result: Path,
    folder: Path,
    device: str = "auto",
    monitor: Monitor = unwatched,
    *,
    inputs: Sequence[Path] = (),
) -> dict[str, Any]:
    """Make a result again, with the frames, references, distances and settings that made it.

    `inputs` says where the frames are now, if they have moved. The method and the shipped weights
    are this release's, and the advice says where they differ.
    """
    record = read_record(result := Path(result))
    modality, files = modality_of(record), _files(result, record, inputs)
    with naming(f"{result / RECORD}:"):
        method = modality.method(record["method"])
        settings, notes = _todays_settings(record, method)
    notes += _weights_notes(record, method, settings)
    stack, data = read_inputs(result, record, inputs)
    kinds = modality.records.references(data)
    if kinds and "references_crc32" not in record:
        notes.append(f"The old record has no checksum to check the {' and '.join(kinds)} against.")
    origin = {key: record[key] for key in _ORIGIN if key in record}
    origin |= {kind: list(map(str, paths)) for kind, paths in files.items()}
    origin["advice"] = [*notes, *stack.notes]
    recipe = Recipe(
        method=method.name,
        settings=dict(settings),
        device=device,
        extras=Extras(**record.get("extras", {})),
    )
    return reconstruct_into(folder, data, recipe, origin, monitor)


def read_inputs(result: Path, record: Record, inputs: Sequence[Path] = ()) -> tuple[Stack, Any]:
    """The stack that a result was made from, and its method's input. Both are checked."""
    modality, files = modality_of(record), _files(result, record, inputs)
    choice = {TIME: record.get("time_point", 1), **record.get("at", {})}
    stack = _opened(files["inputs"], record).chosen(choice, modality.together)
    references: dict[str, Any] = {kind: files[kind] for kind in FILE_KINDS}
    given = Given(**references, median_background=record.get("median_background", False))
    if modality.records.reload:
        data = modality.records.reload(stack, given, record)
    else:
        data = modality.load(stack, given, modality.method(record["method"]).uses_stack).frames
    changed = provenance.changed_input(record, data, modality)
    if changed == "frames":
        included = modality.records.frames_include
        also = f", or their {included} has changed" if included else ""
        raise ValueError(f"{files['inputs'][0]} does not hold the frames of this result{also}")
    if changed:
        raise ValueError(f"the {changed} has changed since {result} was made")
    return stack, data


def _opened(inputs: Sequence[Path], record: Record) -> Frames:
    """As they were read then. A record that does not say took all pages as they are stored."""
    reading = Reading(**record.get("reading", {}))
    if stated := record.get("intent"):
        intent = Intent(**stated | {"distances_um": tuple(stated["distances_um"])})
    elif run_folder(inputs[0]):
        intent = None
    else:
        reading = Reading(bayer="none", gamma="linear", orientation="stored")
        intent = Intent(distances_um=tuple(record.get("given_distances_um", ())))
        if open_frames(*inputs, reading=reading, intent=intent).time_points > 1:
            reading = reading.model_copy(update={"axes": "z"})
    return open_frames(*inputs, reading=reading, intent=intent)


def _files(result: Path, record: dict[str, Any], inputs: Sequence[Path]) -> _Files:
    files = {
        kind: tuple(result.absolute() / name for name in record.get(kind, ()))
        for kind in ("inputs", *FILE_KINDS)
    }
    files["inputs"] = tuple(path.absolute() for path in inputs) or files["inputs"]
    if not files["inputs"]:
        raise ValueError(f"{result} was made from live frames that were not kept")
    for kind, paths in files.items():
        mend = "give its new place after the result" if kind == "inputs" else "put it back"
        for path in paths:
            if not path.exists():
                raise ValueError(f"{path} has gone; {mend}")
    return files


def _todays_settings(record: Record, method: Method) -> tuple[BaseModel, list[str]]:
    """The stored settings, less any of another release that the method no longer takes."""
    stored, then, now = record["settings"], record["software_version"], software_version()
    if then == now:
        return method.settings(**stored), []
    notes = [
        f"The original is from Unlensed {then}. This was made by today's {method.name}, of "
        f"Unlensed {now}, so it may differ."
    ]
    refused = _refused_settings(stored, method)
    if refused:
        listed = ", ".join(f"{split_name(name)[0]} = {stored[name]}" for name in refused)
        notes.append(f"Today's method does not take {listed}.")
    kept = {name: value for name, value in stored.items() if name not in refused}
    return method.settings(**kept), notes


def _refused_settings(stored: dict[str, Any], method: Method) -> list[str]:
    try:
        method.settings(**stored)
    except ValidationError as error:
        faulty = {each["loc"][0] for each in error.errors() if each["loc"]}
        return [name for name in stored if name in faulty]
    return []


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
