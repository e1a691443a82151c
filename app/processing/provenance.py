"""Whether frames, references and weights are those that a result's record was made from."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import BaseModel

from unlensed.app.modalities.loaded import Data
from unlensed.app.modalities.modality import Modality
from unlensed.app.modalities.records import Record
from unlensed.reconstruction.core.pixels import checksums
from unlensed.reconstruction.methods import Method
from unlensed.reconstruction.networks.metadata import identity

_NAMES = {"dark": "dark frame", "background": "background", "flat": "flat field", "psf": "PSF"}


def as_used(data: Data, modality: Modality[Data], method: Method) -> Data:
    """The frames that a result's record speaks of: the first alone, if it is all that counts."""
    return data.only(0) if modality.frames_stand_alone and not method.uses_stack else data


def identities(frames: Iterable[np.ndarray], references: dict[str, list[np.ndarray]]) -> Record:
    """Checksums for the record. References are read back as float32, whatever they were."""
    of_references = {
        kind: checksums(image.astype(np.float32, copy=False) for image in images)
        for kind, images in references.items()
    }
    return {"frames_crc32": checksums(frames), "references_crc32": of_references}


def changed_input(record: Record, data: Data, modality: Modality[Data]) -> str | None:
    """The name of what differs. Older records have no checksums for some of them."""
    now = identities(data.frames, modality.records.references(data))
    if record.get("frames_crc32") not in (None, now["frames_crc32"]):
        return "frames"
    then, today = record.get("references_crc32"), now["references_crc32"]
    for kind, name in _NAMES.items():
        if then is not None and then.get(kind) != today.get(kind):
            return name
        if record.get(f"{kind}_applied") not in (None, kind in today):
            return name
    return None


def weights_sha256(method: Method, settings: BaseModel) -> str | None:
    weights = method.weights(settings)
    return identity(weights)["sha256"] if weights and weights.is_file() else None


def weights_changed(record: dict[str, Any], method: Method, settings: BaseModel) -> bool:
    then = record.get("weights_sha256") or (record["report"].get("weights") or {}).get("sha256")
    return bool(then and method.weights(settings) and then != weights_sha256(method, settings))
