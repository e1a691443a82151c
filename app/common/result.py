"""A result of any modality. Saving, the window and exports read only this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.series import Series


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Result:
    channels: Mapping[Channel, np.ndarray]
    grid: Grid
    report: dict[str, Any] = field(default_factory=dict)
    """What the method found or corrected, as plain data."""
    advice: tuple[str, ...] = ()
    reliable: bool = True
    """If not, `advice` begins with the reasons."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    extra_images: Mapping[str, np.ndarray | Series] = field(default_factory=dict)
    """Saved beside the channels, by the stems of their files, but not exported."""
    preview: np.ndarray | None = None
    """Grey or RGB bytes to save as its preview, in place of the first channels."""


def verdict(reliable: bool) -> str:
    """The sentence that comes before a result's advice."""
    return "The result is reliable." if reliable else "The result is NOT reliable:"
