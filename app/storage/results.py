"""A reconstruction as a folder of files, with the record from which it can be made again."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.pictures import png, side_by_side
from unlensed.app.recipe import Extras, Recipe, line_ends
from unlensed.app.storage import hologram_results, picture_results, provenance
from unlensed.app.storage.disk_sync import force_file
from unlensed.app.storage.files import checked_writable, new_folder
from unlensed.app.storage.records import read_json, reading_record
from unlensed.app.storage.result_record import check_record
from unlensed.app.storage.run import MISSING
from unlensed.app.storage.whole_files import is_whole_tiff
from unlensed.drivers.image_files import in_working_type
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.methods import method_named, mode_of
from unlensed.reconstruction.pixels import demosaiced
from unlensed.reconstruction.result import Image, Monitor, Reconstruction
from unlensed.reconstruction.version import software_version

FORMAT_VERSION = 1
RECORD = "result.json"
_PREVIEW_SIDE_PX = 1024


def reconstruct_into(
    folder: str | Path,
    frames: Holograms | Shadows,
    recipe: Recipe,
    origin: dict[str, Any],
    monitor: Monitor,
) -> dict[str, Any]:
    """At full resolution, into a new folder that appears whole or not at all.

    `origin` says where the frames came from; if it names no inputs, they are kept in the folder.
    Returns what `result.json` holds.
    """
    checked_writable(folder)
    method = method_named(recipe.method, mode=mode_of(frames))
    settings = method.settings(**recipe.settings)
    weights_sha256 = provenance.weights_sha256(method, settings)  # training may replace them
    result: Reconstruction | Image
    if isinstance(frames, Shadows):
        if recipe.extras != Extras():
            raise ValueError("phase, line and depth options are for holograms, not FZA pictures")
        result = recipe.apply(frames, monitor)
        facts = picture_results.facts(frames)
    else:
        frames = frames if method.uses_stack else frames.only(0)
        line_ends(recipe.extras.line, frames.shape)  # before the work, not after it
        result = recipe.apply(frames, monitor)
        assert isinstance(result, Reconstruction)
        facts = hologram_results.facts(frames, result, recipe.extras)
    paths = {
        name: value.absolute()
        for name, value in settings
        if isinstance(value, Path) and value.exists()
    }
    record = {
        "format_version": FORMAT_VERSION,
        "software_version": software_version(),
        **origin,
        "method": method.name,
        "settings": settings.model_copy(update=paths).model_dump(mode="json"),
        "weights_sha256": weights_sha256,
        **facts,
        "device": str(result.planes.device),
        "report": result.report,
        "reliable": bool(result.reliable),
        "advice": [*result.advice, *origin.get("advice", ()), *facts.get("advice", ())],
    }
    with new_folder(folder) as scratch:
        if isinstance(frames, Shadows):
            assert isinstance(result, Image)
            shown = picture_results.write(scratch, frames, result)
        else:
            assert isinstance(result, Reconstruction)
            shown = hologram_results.write(scratch, frames, result, recipe.extras, monitor)
        (scratch / "preview.png").write_bytes(png(side_by_side(shown, _PREVIEW_SIDE_PX)))
        if origin.get("inputs"):
            record |= provenance.identities(frames)
        else:
            record |= _keep_inputs(scratch, frames)
        (scratch / RECORD).write_text(json.dumps(record, indent=1, ensure_ascii=False), "utf-8")
    return record


def verdict(reliable: bool) -> str:
    """The record's advice follows it, with the reasons first."""
    return "The result is reliable." if reliable else "The result is NOT reliable:"


def read_record(folder: Path) -> dict[str, Any]:
    try:
        with reading_record(folder / RECORD):
            record = read_json(folder / RECORD, FORMAT_VERSION)
            check_record(json.dumps(record), of_holograms="optics" in record or "bin" not in record)
    except FileNotFoundError:
        raise ValueError(f"{folder} is not a result: it has no {RECORD}") from None
    return record


def check_images(folder: Path, record: dict[str, Any]) -> None:
    """A power cut soon after a result was made can leave its files empty."""
    of_holograms = map(hologram_results.file_of, ("amplitude", "phase"))
    needed = of_holograms if "optics" in record else [picture_results.FILE]
    for path in sorted({*(folder / name for name in needed), *folder.glob("*.ome.tif")}):
        if not is_whole_tiff(path):
            raise ValueError(f"{path} is {MISSING}")


def _keep_inputs(folder: Path, frames: Holograms | Shadows) -> dict[str, Any]:
    """Live frames exist nowhere else. Mosaics are kept as the methods see them."""
    if isinstance(frames, Holograms):
        frames = frames.in_one_channel()
    elif frames.bayers:
        frames = replace(frames, frames=list(map(demosaiced, frames.frames, frames.bayers)))
    arrays = provenance.references_of(frames) | {"inputs": list(frames.frames)}
    for name, images in arrays.items():
        np.save(folder / f"{name}.npy", images)
        force_file(folder / f"{name}.npy")
    as_read = replace(frames, frames=[in_working_type(frame) for frame in frames.frames])
    kept = {name: [f"{name}.npy"] for name in arrays}
    return kept | {"first_frame": 1} | provenance.identities(as_read)
