"""What the window shows, and the jobs that keep it up to date."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum, Flag, auto
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.common.fields import plain_key, user_fields
from unlensed.app.common.line import Line
from unlensed.app.common.pictures import ColourMap, display_levels, look_of, plain_number
from unlensed.app.common.viewport import Box
from unlensed.app.modalities.display import Comparison, Cropper
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.processing.request import Request
from unlensed.app.ui.model.choices import Choices, fingerprint, name_of
from unlensed.app.ui.model.layer import Layer
from unlensed.app.ui.model.levels import RAW, Levels, Span
from unlensed.app.ui.model.scene import Scene
from unlensed.app.worker.jobs import FillJob, FocusJob, SaveJob
from unlensed.app.worker.kept import KeptRecipe
from unlensed.app.worker.preview import Analysis, Picture, PreviewJob
from unlensed.drivers.camera.protocol import Region
from unlensed.drivers.device import Cancelled
from unlensed.reconstruction.core.pixels import one_channel
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.methods import method_named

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
        self._best_view = ""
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
        self._bench_offset_um = 0.0
        self._cropper: Cropper[Any] | None = None
        self._picture_box_um: Box = 0, 0, 0, 0
        self._names = "", ""
        self._asked_offset_um = 0.0
        self._pictured: Scene | None = None

    @property
    def recipe(self) -> Recipe:
        return self.choices.recipe_for(self.scene)

    @property
    def is_quick(self) -> bool:
        """Whether the method is the one that keeps up with the camera."""
        return self.recipe.method == self.choices.quick_recipe(self.scene).method

    @property
    def wanted(self) -> object:
        """Equal for as long as the same results are wanted, whatever part of them is in view."""
        if not (scene := self.scene):
            return None
        return (
            scene.load,
            self.offset_um,
            [
                (each.method, each.settings, each.device, self._frame_of(each, self._uses_stack))
                for each in self._recipes
            ],
        )

    @property
    def needs_filling(self) -> bool:
        """Whether the picture is of a part, and the whole frame is worth solving unasked."""
        scene, picture = self.scene, self.picture
        if not (scene and picture) or picture.of_whole or scene.passing or self.paused:
            return False
        pixels = scene.pixels.shape[0] * scene.pixels.shape[1] * self._fineness**2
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
            self._best_view = ""
        if scene.saved and isinstance(self.beside, Recipe):
            self.beside = None
        if not old or old.modality is not scene.modality:
            self.picture, self.beside, self.state = None, None, PictureState.AWAITED
            self._cropper, self.levels.locked = scene.modality.display.cropper(), {}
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
        self.picture, self.state, self._best_view = None, PictureState.AWAITED, ""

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
            self._best_view = picture.shown
        self._pictured = None if scene.passing else scene
        if self.on_sensor and picture.viewport:
            self._picture_box_um = scene.to_um(picture.viewport.box)
        else:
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

    def preview_job(self, visible_um: Box, screen_pixels: int) -> Callable[[], PreviewJob]:
        """A maker of the job for what is in view. It copies pixels, so call it off the event loop.

        The maker raises `Cancelled` if the frame is out of sight.
        """
        scene, crop, analyse = self.scene, self._cropper, self.analyse
        assert scene and crop
        beside, shown, offset_um = self.beside, self.shown or self._best_view, self.offset_um
        picks_view = not (shown or scene.passing or (scene.saved and not scene.saved.reliable))
        whole_stack = self._uses_stack
        recipes = [self._kept(each, whole_stack) for each in self._recipes]
        out_of_date = not self.picture or offset_um != self._asked_offset_um
        needs_quick = out_of_date and not (self.is_quick or scene.saved)
        quick, self._asked_offset_um = self.choices.quick_recipe(scene), offset_um

        def make() -> PreviewJob:
            data = scene.frames(offset_um, whole_stack=whole_stack)
            if not (cropped := crop(data, scene.to_px(visible_um), screen_pixels)):
                raise Cancelled("the frame is out of sight")
            part, viewport = cropped

            def cut(planes: Comparison) -> np.ndarray:
                if not (cut_comparison := scene.modality.display.cut_comparison):
                    raise ValueError(f"{data.noun} cannot be compared with a file")
                return cut_comparison(planes, data, viewport)

            views = scene.modality.display.views_of(data)
            recipe, *others = (each() for each in recipes)
            return PreviewJob(
                part,
                viewport,
                recipe,
                shown if shown in views or not views else views[0],
                cut(beside) if isinstance(beside, Comparison) else next(iter(others), None),
                cut(scene.saved.planes) if scene.saved else None,
                data.shape,
                quick if needs_quick else None,
                scene.passing,
                analyse,
                views,
                picks_view,
            )

        return make

    def fill_job(self) -> Callable[[], FillJob]:
        """A maker of the job that solves the whole frame in the background."""
        scene, offset_um, whole_stack = self.scene, self.offset_um, self._uses_stack
        assert scene
        recipes = [self._kept(each, whole_stack) for each in self._recipes]
        return lambda: FillJob(
            scene.frames(offset_um, whole_stack=whole_stack),
            tuple(made for each in recipes if isinstance(made := each(), KeptRecipe)),
        )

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
        kept = self._kept(recipe, whole_stack)
        return lambda: SaveJob(
            folder, scene.frames(offset_um, whole_stack=whole_stack), kept(), origin
        )

    def request_like(self, request: Request) -> Request:
        """For the source on show, with the window's focus and method at every time point."""
        assert self.scene
        first_um, typed_um = self.scene.first_um + self.offset_um, request.geometry.distance_um
        distances_um = (first_um, *(first_um + each - typed_um[0] for each in typed_um[1:]))
        geometry = request.geometry.model_copy(update={"distance_um": distances_um})
        recipe = self.choices.recipe_for(replace(self.scene, passing=False))
        fields = user_fields(method_named(recipe.method).settings)
        typed = {
            each.key: each.format(recipe.settings[each.name])
            for each in fields
            if each.name in recipe.settings
        }
        return request.model_copy(update=dict(recipe) | {"geometry": geometry, "settings": typed})

    def line_px(self, ends_um: Sequence[tuple[float, float]]) -> Line | None:
        """A line on the picture, in the pixels of a saved result."""
        if not (ends_um and self.picture):
            return None
        places, size = self._in_result_px(ends_um)
        start, end = np.clip(places - 0.5, 0, size - 1).round(2).tolist()
        return Line(start=start, end=end)

    def crop(self, box_um: Box) -> Region | None:
        """The part of a saved result that lies in this box of the pane, unless that is all."""
        if not self.picture:
            return None
        if not self.on_sensor:  # the result goes on beyond its picture
            lit = self._picture_box_um
            box_um = (*np.maximum(box_um, lit)[:2], *np.minimum(box_um, lit)[2:])
        places, size = self._in_result_px([box_um[:2], box_um[2:]])
        left, top, right, bottom = np.clip(places.round(), 0, size).astype(int).ravel().tolist()
        width, height = right - left, bottom - top
        if min(width, height) <= 0 or (width, height) == tuple(size):
            return None
        return Region(x=left, y=top, width=width, height=height)

    def _in_result_px(self, points_um: Sequence[Sequence[float]]) -> tuple[np.ndarray, np.ndarray]:
        """Two points of the pane, and the width and height of the result that they count in."""
        assert self.scene and self.picture
        (x0, y0), (x1, y1) = points_um
        if self.on_sensor:
            places = np.reshape(self.scene.to_px((x0, y0, x1, y1)), (2, 2))
            return places * self._fineness, np.array(
                self.scene.pixels.shape[1::-1]
            ) * self._fineness
        size = np.array(self.picture.whole_shape[::-1])  # the picture is the middle of the result
        margins = (size - self.picture.values.shape[1::-1]) / 2
        from_corner_um = np.subtract(points_um, self.picture.grid.origin_um)
        return from_corner_um / self.picture.pitch_um + margins, size

    @property
    def _fineness(self) -> int:
        """The result's pixels along one of the frame's."""
        if not (self.picture and (viewport := self.picture.viewport)):
            return 1
        columns = viewport.inner[1]
        return max(round(int(self.picture.values.shape[1]) / int(columns.stop - columns.start)), 1)

    @property
    def _recipes(self) -> list[Recipe]:
        return [each for each in (self.recipe, self.beside) if isinstance(each, Recipe)]

    @property
    def _uses_stack(self) -> bool:
        return any(method_named(each.method).uses_stack for each in self._recipes)

    def _frame_of(self, recipe: Recipe, whole_stack: bool) -> int | None:
        """Which frame the method takes: None for all, and the first if it is given more."""
        assert self.scene
        if method_named(recipe.method).uses_stack:
            return None
        return self.scene.index if self.scene.stacked and not whole_stack else 0

    def _kept(self, recipe: Recipe, whole_stack: bool) -> Callable[[], Recipe]:
        """A maker of the recipe with the key to keep its result by, if that is worth keeping."""
        scene, place = self.scene, (float(self.offset_um), self._frame_of(recipe, whole_stack))
        assert scene
        if scene.passing or scene.saved:
            return lambda: recipe
        return lambda: KeptRecipe(
            **dict(recipe), key=f"{scene.identity()} {place} {fingerprint(recipe)}"
        )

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
            self._picture_box_um,
            colours,
            picture.channel.unit,
            f"{picture.shown.capitalize()}: {name}{'' if picture.of_whole else overview}",
            picture.box_um,
            picture.channel.linear_light,
        )
