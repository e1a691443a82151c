"""The reconstruction process's jobs for what is on show."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from unlensed.app.common.fields import user_fields
from unlensed.app.common.viewport import Box
from unlensed.app.modalities.display import Comparison
from unlensed.app.modalities.recipe import Recipe
from unlensed.app.processing.request import Request
from unlensed.app.ui.model.choices import fingerprint
from unlensed.app.ui.model.view_model import ViewModel
from unlensed.app.worker.jobs import FillJob, FocusJob, SaveJob
from unlensed.app.worker.kept import KeptRecipe
from unlensed.app.worker.preview import PreviewJob
from unlensed.drivers.device import Cancelled
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.methods import method_named


def wanted(model: ViewModel) -> object:
    """Equal for as long as the same results are wanted, whatever part of them is in view."""
    if not (scene := model.scene):
        return None
    return (
        scene.load,
        model.offset_um,
        [
            (each.method, each.settings, each.device, _frame_of(model, each, _uses_stack(model)))
            for each in _recipes(model)
        ],
    )


def preview_job(model: ViewModel, visible_um: Box, screen_pixels: int) -> Callable[[], PreviewJob]:
    """A maker of the job for what is in view. It copies pixels, so call it off the event loop.

    The maker raises `Cancelled` if the frame is out of sight.
    """
    scene, crop, analyse = model.scene, model.cropper, model.analyse
    assert scene and crop
    beside, shown, offset_um = model.beside, model.shown or model.best_view, model.offset_um
    picks_view = not (shown or scene.passing or (scene.saved and not scene.saved.reliable))
    whole_stack = _uses_stack(model)
    recipes = [_kept(model, each, whole_stack) for each in _recipes(model)]
    out_of_date = not model.picture or offset_um != model.asked_offset_um
    needs_quick = out_of_date and not (model.is_quick or scene.saved)
    quick, model.asked_offset_um = model.choices.quick_recipe(scene), offset_um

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


def fill_job(model: ViewModel) -> Callable[[], FillJob]:
    """A maker of the job that solves the whole frame in the background."""
    scene, offset_um, whole_stack = model.scene, model.offset_um, _uses_stack(model)
    assert scene
    recipes = [_kept(model, each, whole_stack) for each in _recipes(model)]
    return lambda: FillJob(
        scene.frames(offset_um, whole_stack=whole_stack),
        tuple(made for each in recipes if isinstance(made := each(), KeptRecipe)),
    )


def focus_job(
    model: ViewModel, visible_um: Box, range_um: tuple[float, float] | None, metric: FocusMetric
) -> Callable[[], FocusJob]:
    """A maker of the job that finds the first frame's distance, from what is in view."""
    scene, offset_um, device = model.scene, model.offset_um, model.recipe.device
    assert scene

    def make() -> FocusJob:
        data = scene.frames(offset_um, whole_stack=True)
        part = scene.modality.display.part_to_focus(data, scene.to_px(visible_um))
        return FocusJob(part, range_um, metric, device)

    return make


def save_job(model: ViewModel, folder: Path, recipe: Recipe) -> Callable[[], SaveJob]:
    """A maker of the job that saves what is on show, whole."""
    scene, offset_um = model.scene, model.offset_um
    assert scene
    origin = scene.origin | {"distance_source": "window"}
    whole_stack = method_named(recipe.method).uses_stack
    if scene.stacked and not whole_stack:
        origin["first_frame"] = scene.index + 1
    kept = _kept(model, recipe, whole_stack)
    return lambda: SaveJob(folder, scene.frames(offset_um, whole_stack=whole_stack), kept(), origin)


def request_like(model: ViewModel, request: Request) -> Request:
    """For the source on show, with the window's focus and method at every time point."""
    assert model.scene
    first_um, typed_um = model.scene.first_um + model.offset_um, request.geometry.distance_um
    distances_um = (first_um, *(first_um + each - typed_um[0] for each in typed_um[1:]))
    geometry = request.geometry.model_copy(update={"distance_um": distances_um})
    recipe = model.choices.recipe_for(replace(model.scene, passing=False))
    fields = user_fields(method_named(recipe.method).settings)
    typed = {
        each.key: each.format(recipe.settings[each.name])
        for each in fields
        if each.name in recipe.settings
    }
    return request.model_copy(update=dict(recipe) | {"geometry": geometry, "settings": typed})


def _recipes(model: ViewModel) -> list[Recipe]:
    return [each for each in (model.recipe, model.beside) if isinstance(each, Recipe)]


def _uses_stack(model: ViewModel) -> bool:
    return any(method_named(each.method).uses_stack for each in _recipes(model))


def _frame_of(model: ViewModel, recipe: Recipe, whole_stack: bool) -> int | None:
    """Which frame the method takes: None for all, and the first if it is given more."""
    assert model.scene
    if method_named(recipe.method).uses_stack:
        return None
    return model.scene.index if model.scene.stacked and not whole_stack else 0


def _kept(model: ViewModel, recipe: Recipe, whole_stack: bool) -> Callable[[], Recipe]:
    """A maker of the recipe with the key to keep its result by, if that is worth keeping."""
    scene, place = model.scene, (float(model.offset_um), _frame_of(model, recipe, whole_stack))
    assert scene
    if scene.passing or scene.saved:
        return lambda: recipe
    return lambda: KeptRecipe(
        **dict(recipe), key=f"{scene.identity()} {place} {fingerprint(recipe)}"
    )
