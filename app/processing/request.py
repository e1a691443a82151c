"""What to reconstruct and how, as plain data. `reconstruct`, `batch` and the API all end here."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from unlensed.app.common.fields import from_user, user_fields
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.opening import open_frames
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.given import Given
from unlensed.app.modalities.loaded import Loaded
from unlensed.app.modalities.modality import Modality, modality_for
from unlensed.app.modalities.recipe import Extras, Recipe
from unlensed.app.modalities.records import Record
from unlensed.app.processing.solving import Unsaved, reconstructed
from unlensed.app.storage.files import checked_writable
from unlensed.drivers.image_files import Intent
from unlensed.reconstruction.methods import Method, methods
from unlensed.reconstruction.result import Monitor


class Request(Given):
    """What to reconstruct and how. `settings` holds values as users type them."""

    method: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    extras: Extras = Extras()
    follow_focus: bool = False
    """Whether a given distance is only where autofocus starts, as the focus may have drifted."""

    @property
    def files_intent(self) -> Intent:
        return self.intent_for(modality_for(None, self, self.method).together)

    def open(self, *inputs: str | Path) -> Frames:
        """Open a run or files as this request says to read them."""
        return open_frames(*inputs, reading=self.geometry.reading, intent=self.files_intent)

    def on(self, frames: Frames) -> "Work":
        """Look up the modality, the stack and the method. Of files, one frame is read."""
        modality = modality_for(frames, self, self.method)
        frames = frames.read_as(self.geometry.reading, self.intent_for(modality.together))
        stack = frames.chosen(self.choice, modality.together)
        if stack.question and len(stack.images) == 1 and not self.method:
            raise ValueError(f"{stack.question}; if they are heights, give --step")
        method = modality.method(self.method, modality.frame_count(stack, self))
        return Work(self, modality, stack, method)


@dataclass(frozen=True)
class Work:
    """A request, applied to one stack of frames."""

    request: Request
    modality: Modality[Any]
    stack: Stack
    method: Method

    def recipe(self) -> Recipe:
        """The method with its settings parsed. Those of other methods are refused by name."""
        request, method = self.request, self.method
        for key in (key for key in request.settings if not _takes(method, key)):
            if owners := [each.name for each in methods().values() if _takes(each, key)]:
                raise ValueError(
                    f"--{key.replace('_', '-')} does not apply to the method {method.name}; "
                    f"it is a setting of {', '.join(owners)}"
                )
        settings = from_user(method.settings, request.settings).model_dump(exclude_unset=True)
        return Recipe(
            method=method.name, settings=settings, device=request.device, extras=request.extras
        )

    def loaded(self) -> Loaded[Any]:
        """Read what the method needs, before any autofocus."""
        loaded = self.modality.load(self.stack, self.request, self.method.uses_stack)
        if self.request.follow_focus and loaded.located == "given":
            return replace(loaded, located="stored")
        return loaded

    def search(self, loaded: Loaded[Any]) -> dict[str, Any]:
        """What autofocus starts from, for a result's record."""
        range_um, metric = self.request.range_um, self.request.metric
        from_um = list(loaded.frames.distances_um)
        return {"from_um": from_um, "range_um": range_um and list(range_um), "metric": metric}

    def located(self, monitor: Monitor) -> tuple[Any, dict[str, Any]]:
        """The frames at their distance, by autofocus if need be, and where they came from."""
        request = self.request
        if request.geometry.distance_um and request.range_um:
            raise ValueError("give --distance or --range, not both")
        search = self.search(loaded := self.loaded())
        loaded = self.modality.locate(loaded, request, monitor)
        unapplied = [
            f"The run's {kind} frame was taken with other camera settings, so it was not applied."
            for kind in self.stack.unapplied
            if not getattr(request, kind)
        ]
        found = {"distance_source": loaded.located, "advice": [*loaded.advice, *unapplied]}
        return loaded.frames, self.stack.origin | request.files() | found | {"search": search}

    def solved(self, monitor: Monitor) -> Unsaved:
        recipe = self.recipe()
        data, origin = self.located(monitor)
        return reconstructed(data, recipe, origin, monitor)

    def into(self, folder: Path, monitor: Monitor) -> Record:
        """Reconstruct into a new folder. Returns the result's record."""
        checked_writable(folder)
        return self.solved(monitor).save(folder, monitor)


def _takes(method: Method, key: str) -> bool:
    return any(field.key == key for field in user_fields(method.settings))
