"""What to reconstruct and how, as plain data. `reconstruct`, `batch` and the API all end here."""

from pathlib import Path
from typing import Any

from pydantic import Field

from unlensed.app.fields import from_user, user_fields
from unlensed.app.loading.geometry import Geometry
from unlensed.app.loading.holograms import load_holograms
from unlensed.app.loading.loaded import Loaded, refuse
from unlensed.app.loading.locating import locate_holograms
from unlensed.app.loading.shadows import load_shadows, locate_shadows
from unlensed.app.recipe import Extras, Recipe
from unlensed.app.storage.files import checked_writable
from unlensed.app.storage.recording import Recording, Stack
from unlensed.app.storage.results import reconstruct_into
from unlensed.drivers.device import Settings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.methods import Method, Mode, method_named, methods
from unlensed.reconstruction.result import Monitor

FILE_KINDS = "dark", "background", "psf"


class Request(Settings):
    """`settings` and `fza` hold values as users type them; the rest is what a run or file lacks."""

    method: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    geometry: Geometry = Geometry()
    fza: dict[str, Any] = Field(default_factory=dict)
    """The keys of `Plate` and `Binning`, but for the distance."""
    dark: tuple[Path, ...] = ()
    background: tuple[Path, ...] = ()
    psf: tuple[Path, ...] = ()
    range_um: tuple[float, float] | None = None
    metric: FocusMetric = "rings"
    extras: Extras = Extras()
    device: str = "auto"

    def into(
        self, folder: Path, recording: Recording, monitor: Monitor, **noted: Any
    ) -> dict[str, Any]:
        """Returns the result's record, which also holds `noted`."""
        checked_writable(folder)
        recipe = self.recipe(recording)
        frames, origin = self.located(recording, monitor)
        return reconstruct_into(folder, frames, recipe, origin | noted, monitor)

    def mode(self, recording: Recording) -> Mode:
        if recording.manifest:
            return "fza" if recording.fza else "holography"
        if self.method:
            return method_named(self.method).mode
        return "fza" if self.fza or self.psf else "holography"

    def chosen(self, recording: Recording) -> Method:
        count = len(recording.stack(recording.time_point(self.geometry.time_point)).images)
        return method_named(self.method, count, self.mode(recording))

    def recipe(self, recording: Recording) -> Recipe:
        method = self.chosen(recording)
        keys = {
            each.name: {field.key for field in user_fields(each.settings)}
            for each in methods().values()
        }
        others = set().union(*keys.values()) - keys[method.name]
        refuse(f"the method {method.name}", **{key: True for key in self.settings if key in others})
        settings = from_user(method.settings, self.settings).model_dump(exclude_unset=True)
        return Recipe(method=method.name, settings=settings, device=self.device, extras=self.extras)

    def located(
        self, recording: Recording, monitor: Monitor
    ) -> tuple[Holograms | Shadows, dict[str, Any]]:
        """The frames at their distance, by autofocus if need be, and where they came from."""
        if self.geometry.distance_um and self.range_um:
            raise ValueError("give --distance or --range, not both")
        loaded: Loaded[Any] = self.loaded(recording)
        search = self.search(loaded)
        if isinstance(loaded.frames, Shadows):
            loaded = locate_shadows(loaded, self.range_um, self.device, monitor)
        else:
            loaded = locate_holograms(loaded, self.range_um, self.metric, self.device, monitor)
        unapplied = [
            f"The run's {kind} frame was taken with other camera settings, so it was not applied."
            for kind in recording.unmatched_references()
            if not getattr(self, kind)
        ]
        found = {"distance_source": loaded.located, "advice": [*loaded.advice, *unapplied]}
        return loaded.frames, self.origin(recording) | found | {"search": search}

    def loaded(self, recording: Recording) -> Loaded[Holograms] | Loaded[Shadows]:
        """What the method needs, before any autofocus."""
        if self.mode(recording) == "fza":
            return self.shadows(recording)
        return self.holograms(recording, whole_stack=self.chosen(recording).uses_stack)

    def search(self, loaded: Loaded[Any]) -> dict[str, Any]:
        """What autofocus starts from, for a result's record."""
        frames = loaded.frames
        if isinstance(frames, Shadows):
            from_um = [frames.plate.distance_um] if frames.plate else []
        else:
            from_um = list(frames.distances_um)
        range_um = self.range_um and list(self.range_um)
        return {"from_um": from_um, "range_um": range_um, "metric": self.metric}

    def origin(self, recording: Recording) -> dict[str, Any]:
        """The files that the frames come from, for a result's record."""
        files = {
            kind: [str(path.absolute()) for path in getattr(self, kind)] for kind in FILE_KINDS
        }
        return recording.origin(recording.time_point(self.geometry.time_point)) | files

    def holograms(
        self, recording: Recording, *, whole_stack: bool, stack: Stack | None = None
    ) -> Loaded[Holograms]:
        """Before any autofocus."""
        refuse("holograms", **{"psf": self.psf} | self.fza)
        files = {"dark": self.dark, "background": self.background}
        return load_holograms(recording, self.geometry, stack, whole_stack=whole_stack, **files)

    def shadows(self, recording: Recording) -> Loaded[Shadows]:
        """Before any autofocus."""
        refuse("FZA frames", background=self.background)
        return load_shadows(recording, self.geometry, self.fza, dark=self.dark, psf=self.psf)
