"""Whether a result on disk is the one that a request would make.

The record's own facts are compared with the request's, one by one, so that a setting which a later
release adds is no change while it is left at its default.
"""

from collections.abc import Iterator

from unlensed.app.modalities.recipe import Extras
from unlensed.app.modalities.records import Record, changed_fields
from unlensed.app.processing import provenance
from unlensed.app.processing.request import Work


def difference(record: Record, work: Work) -> str | None:
    """The name of the first thing that differs. The frames are read, but nothing is solved."""
    return next(_differences(record, work), None)


def _differences(record: Record, work: Work) -> Iterator[str]:
    recipe, method, modality = work.recipe(), work.method, work.modality
    if record["method"] != recipe.method:
        yield "method"
    settings = method.settings(**recipe.settings)
    if provenance.weights_changed(record, method, settings):
        yield "weights"
    yield from changed_fields(record["settings"], settings, but="weights")
    extras = Extras(**record.get("extras", {}))
    yield from changed_fields(extras.model_dump(mode="json"), recipe.extras)
    loaded = work.loaded()
    data = provenance.as_used(loaded.frames, modality, method)
    if name := provenance.changed_input(record, data, modality):
        yield name
    if (loaded.located == "given") != (record.get("distance_source") == "given"):
        yield "distance"
    yield from modality.records.differences(record, data)
    if record.get("search") not in (None, work.search(loaded)):
        yield "distance, or the search for it"
