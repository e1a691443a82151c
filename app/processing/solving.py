"""Running a recipe on loaded frames, into a folder with the record of how it was made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from unlensed.app.common.result import Result
from unlensed.app.common.series import Series
from unlensed.app.modalities.modality import Modality, modality_named
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.app.modalities.records import Record
from unlensed.app.processing import provenance
from unlensed.app.processing.result_record import FORMAT_VERSION
from unlensed.app.processing.results import write_result
from unlensed.app.storage.disk_sync import force_file
from unlensed.app.storage.files import checked_writable, new_folder
from unlensed.app.storage.records import RECORD
from unlensed.drivers.image_files.opening import in_working_type
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.result import Monitor, unwatched
from unlensed.reconstruction.version import software_version


@dataclass(frozen=True)
class Unsaved:
    """A result that is ready to be written."""

    result: Result
    record: Record
    data: MethodInput

    @property
    def is_computed(self) -> bool:
        """A depth stack is not: its planes are made as they are written."""
        return not any(isinstance(each, Series) for each in self.result.extra_images.values())

    def save(self, folder: str | Path, monitor: Monitor = unwatched) -> Record:
        """Into a new folder that appears whole or not at all. Returns what `result.json` holds."""
        data, modality = self.data, modality_named(self.data.mode)
        with new_folder(folder) as scratch:
            write_result(scratch, self.result, monitor)
            if self.record.get("inputs"):
                inputs = provenance.identities(data.frames, modality.records.references(data))
            else:
                inputs = _keep_inputs(scratch, modality.records.as_kept(data), modality)
            (scratch / RECORD).write_bytes(to_json(record := self.record | inputs, indent=1))
        return record


def reconstruct_into(
    folder: str | Path, data: MethodInput, recipe: Recipe, origin: dict[str, Any], monitor: Monitor
) -> Record:
    """Reconstruct into a new folder, which is tried first. Returns what `result.json` holds."""
    checked_writable(folder)
    return reconstructed(data, recipe, origin, monitor).save(folder, monitor)


def reconstructed(
    data: MethodInput, recipe: Recipe, origin: dict[str, Any], monitor: Monitor
) -> Unsaved:
    """Reconstruct at full resolution.

    `origin` says where the frames came from; if it names no inputs, they are saved with the result.
    """
    modality = modality_named(data.mode)
    method = modality.method(recipe.method)
    settings = method.settings(**recipe.settings)
    weights_sha256 = provenance.weights_sha256(method, settings)  # training may replace them
    data = provenance.as_used(data, modality, method)
    if modality.check_extras:
        modality.check_extras(data, recipe)  # before the work, not after it
    elif recipe.extras != Extras():
        raise ValueError(f"phase, line and depth options are for holograms, not {data.noun}")
    solved = recipe.apply(data, monitor)
    result = modality.result(data, solved, recipe.extras, monitor)
    facts = modality.records.facts(data, result, recipe.extras)
    paths = {
        name: value.absolute()
        for name, value in settings
        if isinstance(value, Path) and value.exists()
    }
    record = {
        "format_version": FORMAT_VERSION,
        "software_version": software_version(),
        **origin,
        "modality": modality.name,
        "method": method.name,
        "settings": settings.model_copy(update=paths).model_dump(mode="json"),
        "weights_sha256": weights_sha256,
        **facts,
        "channels": [x.model_dump(mode="json", exclude_defaults=True) for x in result.channels],
        "grid": result.grid.model_dump(mode="json"),
        "device": str(solved.planes.device),
        "report": result.report,
        "reliable": bool(result.reliable),
        "advice": [*result.advice, *origin.get("advice", ()), *facts.get("advice", ())],
    }
    return Unsaved(result, record, data)


def _keep_inputs(folder: Path, data: MethodInput, modality: Modality[Any]) -> Record:
    """Write live frames and their references into the result, as they exist nowhere else."""
    references = modality.records.references(data)
    arrays = references | {"inputs": list(data.frames)}
    for name, images in arrays.items():
        np.save(folder / f"{name}.npy", images)
        force_file(folder / f"{name}.npy")
    as_read = [in_working_type(frame) for frame in data.frames]
    kept = {name: [f"{name}.npy"] for name in arrays}
    return kept | {"first_frame": 1} | provenance.identities(as_read, references)
