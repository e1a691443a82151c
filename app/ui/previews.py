"""From a scene and what is in view, to the job that reconstructs it."""

from collections.abc import Callable

from unlensed.app.recipe import Recipe
from unlensed.app.ui.panes import Panes
from unlensed.app.ui.reference import Reference
from unlensed.app.ui.scene import FzaScene, Scene
from unlensed.app.worker.preview import PreviewJob, Shown
from unlensed.app.worker.viewport import Cutter, Viewport
from unlensed.reconstruction.methods import method_named


def job_maker(
    scene: Scene,
    distance_um: float,
    recipe: Recipe,
    shown: Shown,
    beside: Recipe | Reference | None,
    panes: Panes,
    cutter: Cutter,
) -> Callable[[], PreviewJob] | None:
    """It copies pixels, so it is called off the event loop. None if the frame is out of sight."""
    if isinstance(scene, FzaScene):

        def whole() -> PreviewJob:
            shadows = scene.frames(distance_um, whole_stack=True)
            other = beside.for_shadows(shadows) if isinstance(beside, Reference) else beside
            return PreviewJob(shadows, None, recipe, shown, other)

        return whole
    recipes = [each for each in (recipe, beside) if isinstance(each, Recipe)]
    whole_stack = any(method_named(each.method).uses_stack for each in recipes)
    holograms = scene.frames(distance_um, whole_stack=whole_stack)
    viewport = Viewport.of(holograms, scene.to_px(panes.visible_um), panes.screen_pixels)
    if not viewport:
        return None

    def part() -> PreviewJob:
        shape = holograms.shape
        other = beside.for_holograms(shape, viewport) if isinstance(beside, Reference) else beside
        return PreviewJob(cutter.cut(holograms, viewport), viewport, recipe, shown, other)

    return part
