"""A reconstruction as a folder of files, with the record from which it can be made again."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.pictures import png, side_by_side
from unlensed.app.recipe import Extras, Recipe, line_ends
from unlensed.app.storage import hologram_results, picture_results
from unlensed.app.storage.files import checked_new, new_folder
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.methods import method_named, mode_of
from unlensed.reconstruction.pixels import checksums, demosaiced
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
    checked_new(folder)
    method = method_named(recipe.method, mode=mode_of(frames))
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
    settings = method.settings(**recipe.settings)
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
            record["frames_crc32"] = checksums(frames.frames)
        else:
            record |= _keep_inputs(scratch, frames)
        (scratch / RECORD).write_text(json.dumps(record, indent=1, ensure_ascii=False), "utf-8")
    return record


def verdict(reliable: bool) -> str:
    """The record's advice follows it, with the reasons first."""
    return "The result is reliable." if reliable else "The result is NOT reliable:"


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RECORD).read_text("utf-8-sig"))
    except FileNotFoundError:
        raise ValueError(f"{folder} is not a result: it has no {RECORD}") from None
    except ValueError as error:
        raise ValueError(f"cannot read {folder / RECORD}: {error}") from None
    if not (
        isinstance(record, dict)
        and {"format_version", "method", "settings", "report"} <= record.keys()
    ):
        raise ValueError(f"{folder / RECORD} is not the record of a result")
    if record["format_version"] != FORMAT_VERSION:
        raise ValueError(f"format_version {record['format_version']} needs a newer Unlensed")
    return record


def _keep_inputs(folder: Path, frames: Holograms | Shadows) -> dict[str, list[str]]:
    """Live frames exist nowhere else. Mosaics are kept as the methods see them."""
    arrays: dict[str, Any]
    if isinstance(frames, Holograms):
        frames = frames.cut(slice(None), slice(None))
        references = {"dark": frames.dark, "background": frames.background}
        arrays = {kind: [each] for kind, each in references.items() if each is not None}
    else:
        if frames.bayers:
            frames = replace(frames, frames=list(map(demosaiced, frames.frames, frames.bayers)))
        arrays = {"psf": frames.psfs} if frames.psfs else {}
    arrays["inputs"] = frames.frames
    for name, images in arrays.items():
        np.save(folder / f"{name}.npy", images)
    return {name: [f"{name}.npy"] for name in arrays}
