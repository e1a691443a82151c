"""What the window shows."""

from dataclasses import replace
from enum import Enum, Flag, auto
from typing import Any

import numpy as np

from unlensed.app.common.fields import plain_key
from unlensed.app.common.numbers import plain_number
from unlensed.app.common.pictures import ColourMap, display_levels, look_of
from unlensed.app.common.viewport import Box
from unlensed.app.modalities.display import Comparison, Cropper
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.ui.model.choices import Choices, name_of
from unlensed.app.ui.model.layer import Layer
from unlensed.app.ui.model.levels import RAW, Levels, Span
from unlensed.app.ui.model.scene import Scene
from unlensed.app.worker.preview import Analysis, Picture
from unlensed.reconstruction.core.pixels import one_channel

_MOST_FILLED_PIXELS = 40e6  # a larger result takes minutes and gigabytes, so it must be asked for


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


class ViewModel:
    """The frames on show, the user's focus and choices, and the newest picture."""

    def __init__(self) -> None:
        self.scene: Scene | None = None
        self.picture: Picture | None = None
        self.state = PictureState.AWAITED
        self.choices = Choices()
        self.levels = Levels()
        self.analyse: Analysis | None = None
        """Run on each finished picture, in the reconstruction process."""
        self.shown = ""
        """One of the modality's views. By default the one that shows most."""
        self.best_view = ""
        """That one, once it is known. It then holds still, wherever the user looks."""
        self.colours: ColourMap | None = None
        """By default grey, and cyclic for phase that wraps."""
        self.beside: Recipe | Comparison | None = None
        """What the left pane shows in place of the raw frame."""
        self.offset_um = 0.0
        """The user's focus, from the distance that the frames' source states."""
        self.paused = False
        """Whether new frames are left unreconstructed until a setting changes."""
        self.shows_bench = True
        """Whether the frames are the camera's, rather than opened ones."""
        self.cropper: Cropper[Any] | None = None
        self.picture_box_um: Box = 0, 0, 0, 0
        """Where the picture lies in its pane."""
        self.asked_offset_um = 0.0
        """The focus at which a picture was last asked for."""
        self._bench_offset_um = 0.0
        self._names = "", ""
        self._pictured: Scene | None = None

    @property
    def recipe(self) -> Recipe:
        return self.choices.recipe_for(self.scene)

    @property
    def is_quick(self) -> bool:
        """Whether the method is the one that keeps up with the camera."""
        return self.recipe.method == self.choices.quick_recipe(self.scene).method

    @property
    def needs_filling(self) -> bool:
        """Whether the picture is of a part, and the whole frame is worth solving unasked."""
        scene, picture = self.scene, self.picture
        if not (scene and picture) or picture.of_whole or scene.passing or self.paused:
            return False
        pixels = scene.pixels.shape[0] * scene.pixels.shape[1] * self.fineness**2
        return self.state is PictureState.FINISHED and pixels <= _MOST_FILLED_PIXELS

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
        own = f"{saved.method}, as saved" if saved else name_of(self.recipe)
        if isinstance(self.beside, Comparison):
            return own, self.beside.name
        return own, name_of(self.beside) if self.beside else ""

    def finer_recipe(self, screen_px_per_um: float) -> Recipe | None:
        """One that would show more detail at this zoom, if the frames hold any."""
        scene = self.scene
        if not scene or scene.passing or scene.saved or self._pictured is not scene:
            return None  # also as the frames may not be loaded yet
        zoom = screen_px_per_um * scene.pitch_um
        return scene.modality.display.finer(scene.data, self.recipe, zoom)

    def locked_levels(self, view: str | None = None) -> str:
        """Those of a view, or of the one on show, as exports take them. Empty if they are free."""
        view = view or (self.picture.shown if self.picture else "")
        spans = (x for name, x in self.levels.locked.items() if plain_key(name) == plain_key(view))
        return ":".join(plain_number(level, 6) for level in next(spans, ()))

    def show_scene(self, scene: Scene) -> Change:
        old, self.scene = self.scene, scene
        if scene.passing:
            self.best_view = ""
        if scene.saved and isinstance(self.beside, Recipe):
            self.beside = None
        if not old or old.modality is not scene.modality:
            self.picture, self.beside, self.state = None, None, PictureState.AWAITED
            self.cropper, self.levels.locked = scene.modality.display.cropper(), {}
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

    def forget_picture(self) -> None:
        """As other frames are about to come on show."""
        self.picture, self.state, self.best_view = None, PictureState.AWAITED, ""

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
        elif picture.reliable is not None and (advice := scene.origin.get("advice")):
            picture = replace(picture, notes=[*picture.notes, *advice])
        self.picture, self._names, self.state = picture, names, state
        is_pick = picture.reliable or picture.shown not in picture.views[:1]
        if is_pick and not (self.shown or scene.passing or self.scene.passing):
            self.best_view = picture.shown
        self._pictured = None if scene.passing else scene
        if self.on_sensor and picture.viewport:
            self.picture_box_um = scene.to_um(picture.viewport.box)
        else:
            left, top, right, bottom = picture.box_um
            x, y = scene.extent_um[:2] if self.on_sensor else (0, 0)
            self.picture_box_um = left + x, top + y, right + x, bottom + y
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
        part = one_channel(
            part.astype(np.float32)
        )  # NumPy sorts these ten times as fast as 16 bits
        levels = self.levels.of(RAW, display_levels(part))
        locked = " (levels locked)" if RAW in self.levels.locked else ""
        return Layer(part, levels, box_um, "grey", "counts", self.scene.title + locked)

    def result_layer(self) -> Layer | None:
        if not (picture := self.picture):
            return None
        working = ", working" if self.state is PictureState.PARTIAL else ""
        return self._layer(picture, self._names[0] + working, *self._main_look(picture))

    def beside_layer(self) -> Layer | None:
        if not (self.picture and (beside := self.picture.beside) and self.beside is not None):
            return None
        look = self._main_look(self.picture) if self.levels.shared else self._look(beside, None)
        return self._layer(beside, self._names[1], *look)

    @property
    def fineness(self) -> int:
        """The result's pixels along one of the frame's."""
        if not (self.picture and (viewport := self.picture.viewport)):
            return 1
        columns = viewport.inner[1]
        return max(round(int(self.picture.values.shape[1]) / int(columns.stop - columns.start)), 1)

    def _look(self, picture: Picture, levels: Span | None) -> tuple[ColourMap, Span]:
        return look_of(picture.levels, self.colours, levels, wrapped=picture.channel.wrapped)

    def _main_look(self, picture: Picture) -> tuple[ColourMap, Span]:
        return self._look(picture, self.levels.locked.get(picture.shown))

    def _layer(self, picture: Picture, name: str, colours: ColourMap, levels: Span) -> Layer:
        binning = picture.viewport.binning if picture.viewport else 1
        overview = f" (overview, 1/{binning} resolution)" if binning > 1 else ""
        return Layer(
            picture.values,
            levels,
            self.picture_box_um,
            colours,
            picture.channel.unit,
            f"{picture.shown.capitalize()}: {name}{'' if picture.of_whole else overview}",
            picture.box_um,
            picture.channel.linear_light,
        )
