"""What the user has chosen about reconstruction, and the recipes that follow from it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unlensed.app.common.fields import user_fields
from unlensed.app.common.registry import DEFAULT_MODALITY
from unlensed.app.modalities.modality import modality_named
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.app.ui.model.scene import Scene
from unlensed.app.ui.model.wording import wording_of
from unlensed.reconstruction.methods import method_named


@dataclass
class Choices:
    method: str | None = None
    """None for the best one that keeps up with the frames."""
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By method."""
    device: str = "auto"
    extras: Extras = field(default_factory=Extras)

    def recipe_for(self, scene: Scene | None) -> Recipe:
        """By default the quickest method while frames stream, and then the command line's."""
        if self.method:
            return self.recipe_of(self.method)
        if scene and not scene.passing:
            return self.recipe_of(scene.modality.method(None, scene.frame_count).name)
        return self.quick_recipe(scene)

    def quick_recipe(self, scene: Scene | None) -> Recipe:
        modality = scene.modality if scene else modality_named(DEFAULT_MODALITY)
        return self.recipe_of(modality.methods()[0].name)

    def recipe_of(self, method: str) -> Recipe:
        settings = self.settings.get(method, {})
        return Recipe(method=method, settings=settings, device=self.device, extras=self.extras)


def name_of(recipe: Recipe) -> str:
    """The method with any settings that were changed, so that none is in force unseen."""
    model, changed = method_named(recipe.method).settings, []
    for each in (each for each in user_fields(model) if each.name in recipe.settings):
        value = recipe.settings[each.name]
        if isinstance(value, Path):
            value = "/".join(value.parts[-2:])
        elif isinstance(value, bool):
            value = "on" if value else "off"
        elif value is not None:
            value = each.format(value)
        changed.append(f"{wording_of(model, each).label.lower()}: {value}")
    return f"{recipe.method} ({', '.join(changed)})" if changed else recipe.method


def fingerprint(recipe: Recipe) -> str:
    """All that bears on what the method gives. Training may rewrite a file of weights."""
    stamps = []
    for path in (each for each in recipe.settings.values() if isinstance(each, Path)):
        with suppress(OSError):
            files = sorted(path.iterdir()) if path.is_dir() else [path]
            stamps += [file.stat().st_mtime_ns for file in files]
    return repr((recipe.method, sorted(recipe.settings.items()), recipe.device, stamps))
