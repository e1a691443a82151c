"""Whether frames, references and weights are those that a result's record was made from."""

from typing import Any

import numpy as np
from pydantic import BaseModel

from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.methods import Method
from unlensed.reconstruction.networks.card import identity
from unlensed.reconstruction.pixels import checksums

_NAMES = {"dark": "dark frame", "background": "background", "psf": "PSF"}


def references_of(frames: Holograms | Shadows) -> dict[str, list[np.ndarray]]:
    """An FZA picture's dark frame is not among them, as it has been taken off its frames."""
    if isinstance(frames, Shadows):
        return {"psf": list(frames.psfs)} if frames.psfs else {}
    references = {"dark": frames.dark, "background": frames.background}
    return {kind: [image] for kind, image in references.items() if image is not None}


def identities(frames: Holograms | Shadows) -> dict[str, Any]:
    """For the record. References are read back as float32, whatever they were."""
    references = {
        kind: checksums(image.astype(np.float32, copy=False) for image in images)
        for kind, images in references_of(frames).items()
    }
    return {"frames_crc32": checksums(frames.frames), "references_crc32": references}


def changed_input(record: dict[str, Any], frames: Holograms | Shadows) -> str | None:
    """The name of what differs. Older records have no checksums for some of them."""
    now = identities(frames)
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
