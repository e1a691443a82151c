"""Whether a result on disk is the one that a request would make.

The record's own facts are compared with the request's, one by one, so that a setting which a later
release adds is no change while it is left at its default.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel

from unlensed.app.loading.loaded import Loaded
from unlensed.app.quantities import split_name
from unlensed.app.request import Request
from unlensed.app.storage import picture_results, provenance
from unlensed.app.storage.recording import Recording
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.methods import method_named

_SAME_UM = 1e-3


def difference(record: dict[str, Any], request: Request, recording: Recording) -> str | None:
    """The name of the first thing that differs. The frames are read, but nothing is solved."""
    return next(_differences(record, request, recording), None)


def _differences(record: dict[str, Any], request: Request, recording: Recording) -> Iterator[str]:
    recipe = request.recipe(recording)
    if record["method"] != recipe.method:
        yield "method"
    method = method_named(recipe.method)
    settings = method.settings(**recipe.settings)
    if provenance.weights_changed(record, method, settings):
        yield "weights"
    yield from _changed(record["settings"], settings, but="weights")
    yield from _changed(record.get("extras", {}), recipe.extras)

    loaded: Loaded[Any] = request.loaded(recording)
    frames = loaded.frames
    if isinstance(frames, Holograms) and not method.uses_stack:
        frames = frames.only(0)
    if name := provenance.changed_input(record, frames):
        yield name
    if (loaded.located == "given") != (record.get("distance_source") == "given"):
        yield "distance"
    if isinstance(frames, Shadows):
        yield from _of_shadows(record, frames)
    else:
        yield from _of_holograms(record, frames)
    if record.get("search") not in (None, request.search(loaded)):
        yield "distance, or the search for it"


def _changed(stored: dict[str, Any], model: BaseModel, but: str = "") -> Iterator[str]:
    chosen = model.model_dump(exclude_defaults=True)
    for name, value in model.model_dump(mode="json", exclude={but}).items():
        if stored[name] != value if name in stored else name in chosen:
            yield split_name(name)[0].replace("_", " ")


def _of_holograms(record: dict[str, Any], holograms: Holograms) -> Iterator[str]:
    yield from _changed(record["optics"], holograms.optics)
    if holograms.dark is None and record.get("black_level", 0) != holograms.black_level:
        yield "black level"
    if "search" not in record:  # an older record has only the distances that came of the search
        then = np.array(record.get("given_distances_um", record["distances_um"]))
        now = np.array(holograms.distances_um)
        if record.get("distance_source") == "autofocus":
            then, now = np.sort(then - then.min()), np.sort(now - now.min())
        if then.shape != now.shape or not np.allclose(then, now, rtol=0, atol=_SAME_UM):
            yield "distance"


def _of_shadows(record: dict[str, Any], shadows: Shadows) -> Iterator[str]:
    facts = picture_results.facts(shadows)
    for name in ("pitch_um", "bin", "black_level", "centres_px"):
        if not np.array_equal(record[name], facts[name]):
            yield split_name(name)[0].replace("_", " ")
    if bool(record["plate"]) != bool(shadows.plate):
        yield "plate"
    elif shadows.plate:
        found = record.get("distance_source") == "autofocus"
        yield from _changed(record["plate"], shadows.plate, but="distance_um" if found else "")
