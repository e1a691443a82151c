"""What a weights file says of itself. Reading it needs no torch."""

import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open

FORMAT_VERSION = 1
METADATA_KEY = "unlensed"
WEIGHTS_FILE = "weights.safetensors"
MAX_STAGES = 16

NetworkName = Literal[
    "istaholo", "istaholo-published", "hrnet", "y-net", "dh-gan", "broad", "prior", "prior-ii"
]
Shipped = Literal["istaholo", "broad", "prior", "prior-ii"]


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    network: NetworkName = "istaholo"
    stages: int = Field(4, ge=1, le=MAX_STAGES)
    """Of the two ISTAHolo-Nets."""
    channels: Literal[3, 6] = 3
    """Of the prior."""


class WeightsMetadata(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    architecture: Architecture
    coverage: dict[str, tuple[float, float]] = {}
    """The least and most of each quantity that training saw."""
    provenance: dict[str, Any] = {}


def shipped(name: Shipped) -> Path:
    return Path(str(files("unlensed.resources.weights") / f"{name}.safetensors"))


def named_weights(path: Path | None, kind: Shipped) -> Path:
    """None and `shipped` are the program's own."""
    return shipped(kind) if path is None or path == Path("shipped") else weights_file(path)


def weights_file(path: str | Path) -> Path:
    """A training folder stands for the weights in it."""
    path = Path(path)
    return path / WEIGHTS_FILE if path.is_dir() else path


def read_metadata(path: str | Path) -> WeightsMetadata:
    path = weights_file(path)
    path.open("rb").close()  # for the system's own words, if it cannot be read
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
    except SafetensorError as error:
        raise ValueError(
            f"{path} is damaged or is not a safetensors file ({error}); "
            "pickled checkpoints are never loaded"
        ) from None
    if text is None:
        raise ValueError(f"{path} does not name its architecture; it is not from `unlensed train`")
    try:
        metadata = WeightsMetadata.model_validate_json(text)
    except ValidationError:
        raise ValueError(f"{path} describes a network that this version does not know") from None
    if metadata.format_version > FORMAT_VERSION:
        raise ValueError(f"{path} was written by a newer version of Unlensed")
    return metadata


def identity(path: str | Path) -> dict[str, str]:
    """What a result records of the weights that made it."""
    path = weights_file(path)
    with path.open("rb") as file:
        return {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
