"""A modality's part in `result.json`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import numpy as np
from pydantic import BaseModel

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.quantities import split_name
from unlensed.app.common.result import Result
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.given import Given
from unlensed.app.modalities.loaded import Data
from unlensed.app.modalities.recipe import Extras

Record = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Records(Generic[Data]):
    """How to record what a result was made from, and to check and use that record."""

    model: type[BaseModel] | None = None
    """The keys that `facts` adds, to check them as they are read."""
    facts: Callable[[Data, Result, Extras], Record] = lambda data, result, extras: {}
    """Its own keys for the record. Any `advice` among them follows all other advice."""
    shared: tuple[str, ...] = ()
    """The keys that must agree for results to be exported as one series."""
    references: Callable[[Data], dict[str, list[np.ndarray]]] = lambda data: {}
    """The dark frames, backgrounds and PSFs in use, by their kind in `FILE_KINDS`."""
    frames_include: str = ""
    """What else has gone into the frames before their checksums are taken."""
    as_kept: Callable[[Data], Data] = lambda data: data
    """Live frames as they are kept with their result, to be read back from plain arrays."""
    reload: Callable[[Stack, Given, Record], Data] | None = None
    """Read a stack with the record's geometry. By default it is loaded as it states itself."""
    differences: Callable[[Record, Data], Iterable[str]] = lambda record, data: ()
    """The names of the facts that are not those of these frames."""
    place: Callable[[Record], str] = lambda record: ""
    """Where it was focused, as the end of a sentence that begins with the method."""
    frame_pitch_um: Callable[[Record], float | None] = lambda record: None
    """That of the frames on the sensor, if the result's own grid does not tell it."""
    recognises: Callable[[Record], bool] = lambda record: False
    """For a record of 0.2.0 or before, which names no modality: whether it is one of its own."""
    contents: Callable[[Path, Record], tuple[list[Channel], Grid]] | None = None
    """For such a record, which lists no channels either: what its folder holds."""


def changed_fields(stored: Record, model: BaseModel, but: str = "") -> Iterator[str]:
    """The names, as users see them, of fields that differ. One that is new may keep its default."""
    chosen = model.model_dump(exclude_defaults=True)
    for name, value in model.model_dump(mode="json", exclude={but}).items():
        differs = stored[name] != value if name in stored else name in chosen
        if differs:
            yield split_name(name)[0].replace("_", " ")
