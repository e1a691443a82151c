"""A data set as a folder: `dataset.json`, and arrays in `train/` and `test/`."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from unlensed.reconstruction.optics import Optics

FORMAT_VERSION = 1
DESCRIPTION = "dataset.json"
Split = Literal["train", "test"]


class Description(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    picture: Literal["amplitude", "phase"] | None = None
    """Which part of a simulated label holds the picture."""
    labels: str
    judged: bool = False
    """Whether the results that gave the labels were judged, and only the reliable ones kept."""
    counts: dict[Split, int]
    details: dict[str, Any] = {}

    @property
    def has_true_labels(self) -> bool:
        return self.labels != "none" and (self.judged or self.picture is not None)


@dataclass(frozen=True)
class Samples:
    """Each array runs over the samples. A single sample lacks that axis."""

    geometry: np.ndarray
    """The wavelength in the medium, the pitch and the distance, in micrometres."""
    amplitude: np.ndarray
    """√I, with a margin around the label, as the label's light spreads."""
    asm: np.ndarray
    """(real and imaginary, y, x), propagated before it was cropped."""
    label: np.ndarray | None
    held_out: np.ndarray | None = None
    """√I at another height, under the label. No network sees it."""
    held_out_um: np.ndarray | None = None
    """Its distance."""

    def __len__(self) -> int:
        return len(self.geometry)

    def optics(self, index: int) -> tuple[Optics, list[float]]:
        wavelength_um, pitch_um, distance_um = self.geometry[index].tolist()
        return Optics(wavelength_um=wavelength_um, pitch_um=pitch_um), [distance_um]


def write_samples(folder: Path, split: Split, samples: Iterable[Samples]) -> int:
    listed = list(samples)
    (folder / split).mkdir()
    for name in (field.name for field in fields(Samples)):
        if listed and all(getattr(each, name) is not None for each in listed):
            np.save(folder / split / f"{name}.npy", [getattr(each, name) for each in listed])
    return len(listed)


def write_description(folder: Path, description: Description) -> None:
    (folder / DESCRIPTION).write_text(description.model_dump_json(indent=1), "utf-8")


def read_description(folder: Path) -> Description:
    folder.stat()  # for the system's own words, if it is not there
    if not (folder / DESCRIPTION).is_file():
        raise ValueError(f"{folder} is not a data set; make one with `unlensed dataset`")
    try:
        description = Description.model_validate_json((folder / DESCRIPTION).read_text("utf-8-sig"))
    except ValidationError:
        raise ValueError(f"{folder / DESCRIPTION} is damaged") from None
    if description.format_version > FORMAT_VERSION:
        raise ValueError(f"{folder} was written by a newer version of Unlensed")
    return description


def read_samples(folder: Path, split: Split) -> Samples:
    """Mapped, not read."""

    def array(name: str) -> Any:
        try:
            return np.load(path := folder / split / f"{name}.npy", mmap_mode="r")
        except (ValueError, EOFError):
            raise ValueError(f"{path} is damaged") from None

    labelled = read_description(folder).labels != "none"
    names = ["geometry", "amplitude", "asm"]
    names += ["held_out", "held_out_um"] * (folder / split / "held_out.npy").exists()
    return Samples(
        label=array("label") if labelled else None, **{name: array(name) for name in names}
    )
