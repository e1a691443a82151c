"""A modality's part in the window. Nothing here needs Qt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
from pydantic import BaseModel

from unlensed.app.common.result import Result
from unlensed.app.common.viewport import Box, Viewport
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.given import Geometry
from unlensed.app.modalities.loaded import Data
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.reconstruction.result import Monitor

Typed = dict[str, Any]
Cropper = Callable[[Data, Box, int], tuple[Data, Viewport | None] | None]
"""Cuts frames to a box of their pixels, for a screen of so many. None if they are out of sight."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """A saved result or an image file, to show beside a reconstruction."""

    name: str
    channels: Sequence[str]
    """Empty for an image file."""
    planes: np.ndarray
    """(channel, y, x)."""


@dataclass(frozen=True)
class View:
    """Which picture of a reconstruction is wanted."""

    name: str
    viewport: Viewport | None = None
    extras: Extras = Extras()  # noqa: RUF009  it is frozen


def _whole(data: Data, visible: Box, screen_pixels: int) -> tuple[Data, None]:
    return data, None


@dataclass(frozen=True, kw_only=True)
class Display(Generic[Data]):
    """How the window shows a modality. By default, the first channel of its whole result."""

    files_are: str | None = None
    """How the window offers to take files as these frames. By default, their noun."""
    tag: str = ""
    """Marks its runs in the list of runs."""
    form: type[BaseModel] = Geometry
    """What the user can say of opened frames."""
    prefill: Callable[[Stack], Typed] = lambda stack: {}
    """What new frames state of themselves, for that form."""
    kept: tuple[str, ...] = ()
    """The keys whose text, if the user typed it, stays for the next files."""
    fixed_by_a_run: tuple[str, ...] = ()
    """The keys of that form which are for files only."""
    views: tuple[str, ...] = ()
    """The choice of pictures, if there is one."""
    own_views: Callable[[Data], tuple[str, ...]] = lambda data: ()
    """The choice for these frames, if it is not the usual one."""
    best_view: Callable[[Any], str] = lambda solved: ""
    """The view that shows most of what a method gave, if that is not the first."""
    finer: Callable[[Data, Recipe, float], Recipe | None] = lambda data, recipe, zoom: None
    """A recipe that shows more detail than this one, at so many screen pixels to a frame's."""
    draw: Callable[[Data, Any, View, Monitor], Result] | None = None
    """From what a method gave to one channel to show."""
    on_sensor: bool = False
    """Whether a result lies on its frames' own pixels, so that the two are panned together."""
    cropper: Callable[[], Cropper[Data]] = lambda: _whole
    """Makes the function that cuts out what is in view, which may keep a cache."""
    part_to_focus: Callable[[Data, Box], Data] = lambda data, visible: data
    has_metrics: bool = False
    """Whether autofocus has a choice of metric."""
    cut_comparison: Callable[[Comparison, Data, Viewport | None], np.ndarray] | None = None
    """A comparison's planes, cut to match the picture of these whole frames."""
    draw_comparison: Callable[[Data, np.ndarray, Result | None, View, Monitor], Result] | None = (
        None
    )
    """Those planes as a picture like the given one, if there is one."""
    stand_in: Callable[[Comparison, dict[str, Any]], Data] | None = None
    """From a saved result and its record to frames of its geometry, to cut and draw it by."""
    weights_method: str | None = None
    """The method that takes a file of weights which is dropped on the window."""
    prepare: Callable[[str], None] = lambda device: None
    """Loads what the best method for a recording needs, on the device of this name."""

    def views_of(self, data: Data) -> tuple[str, ...]:
        """The choice of pictures of these frames. Any other name gives the first."""
        return self.own_views(data) or self.views
