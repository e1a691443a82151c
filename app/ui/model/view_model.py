"""What the window shows, and the jobs that keep it up to date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.common.line import Line
from unlensed.app.common.pictures import WRAPPED_LEVELS, ColourMap, display_levels
from unlensed.app.common.registry import DEFAULT_MODALITY
from unlensed.app.common.viewport import Box
from unlensed.app.modalities.display import Comparison, Cropper
from unlensed.app.modalities.modality import modality_named
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.ui.model.scene import Scene
from unlensed.app.worker.jobs import FocusJob, SaveJob
from unlensed.app.worker.preview import Picture, PreviewJob
from unlensed.drivers.device import Cancelled
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.methods import method_named


class Change(Flag):
    """What a new scene has changed, beyond its pixels."""

    NOTHING = 0
    MODALITY = auto()
    EXTENT = auto()


class PictureState(Enum):
    """How far the picture on the right has come."""

    AWAITED = auto()
    """There is none yet."""
    PARTIAL = auto()
    FINISHED = auto()
    OUTDATED = auto()
    """It is finished, but its successor is taking a while."""
    REFUSED = auto()


@dataclass(frozen=True)
class Layer:
    """An image at its place, with its colours."""

    values: np.ndarray
    levels: tuple[float, float]
    box_um: Box
    colours: ColourMap
    unit: str
    title: str


class ViewModel:
    """The frames on show, the user's focus and choices, and the newest picture."""

    def __init__(self) -> None:
        self.scene: Scene | None = None
        self.picture: Picture | None = None
        self.state = PictureState.AWAITED
        self.recipe = Recipe(method=modality_named(DEFAULT_MODALITY).method(None).name)
        self.shown = "amplitude"
        """One of the modality's views."""
        self.colours: ColourMap | None = None
        """By default grey, and cyclic for wrapped phase."""
        self.beside: Recipe | Comparison | None = None
        """What the left pane shows in place of the raw frame."""
        self.offset_um = 0.0
        """The user's focus, from the distance that the frames' source states."""
        self.paused = False
        """Whether new frames are left unreconstructed until a setting changes."""
        self.shows_bench = True
        """Whether the frames are the camera's, rather than opened ones."""
        self._bench_offset_um = 0.0
        self._cropper: Cropper[Any] | None = None
        self._picture_box_um: Box = 0, 0, 0, 0
        self._names = "", ""

    @property
    def distance_um(self) -> float | None:
        """Of the frame on show, with the user's focus."""
        return self.scene.distance_um + self.offset_um if self.scene else None

    @property
    def on_sensor(self) -> bool:
        """Whether the picture lies on the frame's own pixels, and so follows the view."""
        return bool(self.scene and self.scene.modality.display.on_sensor)

    @property
    def linked(self) -> bool:
        """Whether the two panes share one pan and zoom."""
        return self.on_sensor or self.beside is not None

    @property
    def names(self) -> tuple[str, str]:
        """Those of the method, and of what is beside it."""
        saved = self.scene.saved if self.scene else None
        own = f"{saved.method}, as saved" if saved else self.recipe.method
        if isinstance(self.beside, Comparison):
            return own, self.beside.name
        return own, self.beside.method if self.beside else ""

    def show_scene(self, scene: Scene) -> Change:
        old, self.scene = self.scene, scene
        if scene.saved and isinstance(self.beside, Recipe):
            self.beside = None
        if not old or old.modality is not scene.modality:
            self.picture, self.beside, self.state = None, None, PictureState.AWAITED
            self._cropper = scene.modality.display.cropper()
            return Change.MODALITY | Change.EXTENT
        return Change.NOTHING if old.extent_um == scene.extent_um else Change.EXTENT

    def show_nothing(self) -> None:
        """While opened files wait for the user to say what they are."""
        self.scene = self.picture = None

    def switch_source(self, *, to_bench: bool) -> None:
        """The bench keeps its own focus while something else is on show."""
        if self.shows_bench and not to_bench:
            self._bench_offset_um = self.offset_um
        self.offset_um = self._bench_offset_um if to_bench else 0.0
        self.shows_bench = to_bench

    def forget_focus(self) -> None:
        self.offset_um = self._bench_offset_um = 0.0

    def focus_at(self, distance_um: float) -> None:
        if self.scene:
            self.offset_um = distance_um - self.scene.distance_um

    def take_picture(
        self, scene: Scene, picture: Picture, names: tuple[str, str], state: PictureState
    ) -> bool:
        """Take the picture of this scene, unless another modality has come on show since."""
        if not self.scene or self.scene.modality is not scene.modality:
            return False
        if (saved := scene.saved) and picture.reliable is not None:
            notes = [*saved.advice, *picture.notes]
            reliable = picture.reliable and saved.reliable
            picture = replace(picture, notes=notes, reliable=reliable)
        self.picture, self._names, self.state = picture, names, state
        left, top, right, bottom = picture.box_um
        x, y = scene.extent_um[:2] if self.on_sensor else (0, 0)
        self._picture_box_um = left + x, top + y, right + x, bottom + y
        return True

    def refuse(self) -> None:
        self.picture, self.state = None, PictureState.REFUSED

    def raw_layer(self, visible_um: Box, screen_pixels: int) -> Layer | None:
        """What is visible of the raw frame, if any of it is."""
        if not self.scene:
            return None
        part, box_um = self.scene.thinned(visible_um, screen_pixels)
        if not part.size:
            return None
        part = one_channel(part.copy())
        return Layer(part, display_levels(part), box_um, "grey", "counts", self.scene.title)

    def result_layer(self) -> Layer | None:
        working = ", working" if self.state is PictureState.PARTIAL else ""
        return self._layer(self.picture, self._names[0] + working) if self.picture else None

    def beside_layer(self) -> Layer | None:
        if self.picture and self.picture.beside and self.beside is not None:
            return self._layer(self.picture.beside, self._names[1])
        return None

    def preview_job(self, visible_um: Box, screen_pixels: int) -> Callable[[], PreviewJob]:
        """A maker of the job for what is in view. It copies pixels, so call it off the event loop.

        The maker raises `Cancelled` if the frame is out of sight.
        """
        scene, crop = self.scene, self._cropper
        assert scene and crop
        recipe, beside, shown, offset_um = self.recipe, self.beside, self.shown, self.offset_um
        recipes = [each for each in (recipe, beside) if isinstance(each, Recipe)]
        whole_stack = any(method_named(each.method).uses_stack for each in recipes)

        def make() -> PreviewJob:
            data = scene.frames(offset_um, whole_stack=whole_stack)
            if not (cropped := crop(data, scene.to_px(visible_um), screen_pixels)):
                raise Cancelled("the frame is out of sight")
            part, viewport = cropped

            def cut(planes: Comparison) -> np.ndarray:
                if not (cut_comparison := scene.modality.display.cut_comparison):
                    raise ValueError(f"{data.noun} cannot be compared with a file")
                return cut_comparison(planes, data, viewport)

            other = cut(beside) if isinstance(beside, Comparison) else beside
            saved = cut(scene.saved.planes) if scene.saved else None
            return PreviewJob(part, viewport, recipe, shown, other, saved)

        return make

    def focus_job(
        self, visible_um: Box, range_um: tuple[float, float] | None, metric: FocusMetric
    ) -> Callable[[], FocusJob]:
        """A maker of the job that finds the first frame's distance, from what is in view."""
        scene, offset_um, device = self.scene, self.offset_um, self.recipe.device
        assert scene

        def make() -> FocusJob:
            data = scene.frames(offset_um, whole_stack=True)
            part = scene.modality.display.part_to_focus(data, scene.to_px(visible_um))
            return FocusJob(part, range_um, metric, device)

        return make

    def save_job(self, folder: Path, recipe: Recipe) -> Callable[[], SaveJob]:
        """A maker of the job that saves what is on show, whole."""
        scene, offset_um = self.scene, self.offset_um
        assert scene
        origin = scene.origin | {"distance_source": "window"}
        whole_stack = method_named(recipe.method).uses_stack
        if scene.stacked and not whole_stack:
            origin["first_frame"] = scene.index + 1
        return lambda: SaveJob(
            folder, scene.frames(offset_um, whole_stack=whole_stack), recipe, origin
        )

    def line_px(self, ends_um: Sequence[tuple[float, float]]) -> Line | None:
        """A line on the picture, in the pixels of a saved result."""
        if not (ends_um and self.scene and self.picture):
            return None
        if self.on_sensor:
            height, width = self.scene.pixels.shape[:2]
            places = np.reshape(self.scene.to_px((*ends_um[0], *ends_um[1])), (2, 2))
        else:  # the picture is the middle of the result
            height, width = self.picture.whole_shape
            shown_height, shown_width = self.picture.values.shape[:2]
            margins = (width - shown_width) / 2, (height - shown_height) / 2
            from_corner_um = np.subtract(ends_um, self.picture.grid.origin_um)
            places = from_corner_um / self.picture.pitch_um + margins
        start, end = np.clip(places - 0.5, 0, (width - 1, height - 1)).round(2).tolist()
        return Line(start=start, end=end)

    def _layer(self, picture: Picture, name: str) -> Layer:
        wrapped = picture.channel.wrapped
        colours = self.colours or ("cyclic" if wrapped else "grey")
        levels = WRAPPED_LEVELS if wrapped and colours == "cyclic" else picture.levels
        binning = picture.viewport.binning if picture.viewport else 1
        overview = f" (overview, 1/{binning} resolution)" if binning > 1 else ""
        title = f"{picture.shown.capitalize()}: {name}{overview}"
        unit = picture.channel.unit
        return Layer(picture.values, levels, self._picture_box_um, colours, unit, title)
