"""What to reconstruct and how, as plain data. `reconstruct`, `batch` and the API all end here."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from unlensed import reconstruction
from unlensed.app.fields import from_user, to_user, user_fields
from unlensed.app.fza_bench import Binning, FzaBench
from unlensed.app.geometry import Geometry, Loaded, load, locate
from unlensed.app.recipe import Extras, Recipe
from unlensed.app.storage.files import checked_new
from unlensed.app.storage.recording import Recording, Stack, read_frames
from unlensed.app.storage.results import reconstruct_into
from unlensed.drivers.device import Settings
from unlensed.reconstruction.fza.optics import Plate
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.methods import Method, Mode, method_named, methods
from unlensed.reconstruction.result import Monitor

FILE_KINDS = "dark", "background", "psf"
_BINNING_KEYS = {field.key for field in user_fields(Binning)}
_PLACEHOLDER_GAPS = 100  # the object's distance, until autofocus has found it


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
        checked_new(folder)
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
        count = len(recording.stack(self.geometry.time_point - 1).images)
        return method_named(self.method, count, self.mode(recording))

    def recipe(self, recording: Recording) -> Recipe:
        method = self.chosen(recording)
        known = {field.key for each in methods().values() for field in user_fields(each.settings)}
        for key in (self.settings.keys() & known) - {
            field.key for field in user_fields(method.settings)
        }:
            raise ValueError(
                f"--{key.replace('_', '-')} does not apply to the method {method.name}"
            )
        settings = from_user(method.settings, self.settings).model_dump(exclude_unset=True)
        return Recipe(method=method.name, settings=settings, device=self.device, extras=self.extras)

    def located(
        self, recording: Recording, monitor: Monitor
    ) -> tuple[Holograms | Shadows, dict[str, Any]]:
        """The frames at their distance, by autofocus if need be, and where they came from."""
        if self.geometry.distance_um and self.range_um:
            raise ValueError("give --distance or --range, not both")
        frames: Holograms | Shadows
        if self.mode(recording) == "fza":
            frames = self.shadows(recording)
            advice = list(filter(None, [recording.cut_short(self.geometry.time_point - 1)]))
            source = "given" if self.geometry.distance_um else "stored"
            if frames.psfs is None and (
                self.range_um or not (recording.fza or self.geometry.distance_um)
            ):
                focus = reconstruction.autofocus(
                    frames, self.range_um, device=self.device, monitor=monitor
                )
                if focus.distance_um is None:
                    raise ValueError(
                        f"autofocus failed: {focus.reason}; give --distance or another --range"
                    )
                frames, source = frames.focused_at(focus.distance_um), "autofocus"
        else:
            self._refuse("holograms", *self.fza, *["psf"] * bool(self.psf))
            loaded = self.loaded(recording, whole_stack=self.chosen(recording).uses_stack)
            loaded = locate(loaded, self.range_um, self.metric, self.device, monitor)
            frames, source, advice = loaded.holograms, loaded.located, list(loaded.advice)
        advice += [
            f"The run's {kind} frame was taken with other camera settings, so it was not applied."
            for kind in recording.unmatched_references()
            if not getattr(self, kind)
        ]
        return frames, self.origin(recording) | {"distance_source": source, "advice": advice}

    def origin(self, recording: Recording) -> dict[str, Any]:
        """The files that the frames come from, for a result's record."""
        files = {
            kind: [str(path.absolute()) for path in getattr(self, kind)] for kind in FILE_KINDS
        }
        return recording.origin(self.geometry.time_point - 1) | files

    def loaded(
        self, recording: Recording, *, whole_stack: bool, stack: Stack | None = None
    ) -> Loaded:
        """The holograms, before any autofocus."""
        return load(
            recording,
            self.geometry,
            whole_stack=whole_stack,
            stack=stack,
            dark=self.dark,
            background=self.background,
        )

    def shadows(self, recording: Recording) -> Shadows:
        """What is given here replaces what a run stores."""
        geometry, typed = self.geometry, dict(self.fza)
        unused = [key for key in ("medium_index", "step_um") if getattr(geometry, key) is not None]
        self._refuse("FZA frames", *unused, *["background"] * bool(self.background))
        if len(geometry.distance_um) > 1:
            raise ValueError("an FZA picture has one distance, from the object to the plate")
        if geometry.distance_um:
            typed["distance"] = f"{geometry.distance_um[0]!r}um"
        if geometry.wavelength_um:
            typed.setdefault("wavelengths", f"{geometry.wavelength_um!r}um")
        psfs = read_frames(self.psf) if self.psf else None
        if recording.fza:
            self._refuse(
                "an FZA run", *["dark"] * bool(self.dark), *["pitch"] * bool(geometry.pitch_um)
            )
            fza = from_user(FzaBench, to_user(recording.fza) | typed)
            shadows = recording.shadows(geometry.time_point - 1, fza)
            return replace(shadows, psfs=psfs) if psfs else shadows
        binning = from_user(Binning, {key: typed.pop(key) for key in typed.keys() & _BINNING_KEYS})
        first, frames = (
            recording.stack(geometry.time_point - 1).images[0],
            recording.fza_files(self.dark),
        )
        pitch_um, plate = geometry.pitch_um or first.pitch_um, None
        if typed or not psfs:
            if missing := [key for key in ("r1", "gap", "phases") if key not in typed] + [
                "pitch"
            ] * (not pitch_um):
                raise ValueError(
                    f"FZA files need --{', --'.join(missing)}, or --psf and no geometry"
                )
            plate = from_user(Plate, {"distance": "1m"} | typed)
            if "distance" not in typed:
                plate = plate.model_copy(update={"distance_um": _PLACEHOLDER_GAPS * plate.gap_um})
        return Shadows(
            frames, pitch_um, plate, binning.bin, binning.black_level * (not self.dark), psfs=psfs
        )

    @staticmethod
    def _refuse(frames: str, *keys: str) -> None:
        for key in keys:
            raise ValueError(
                f"--{key.removesuffix('_um').replace('_', '-')} does not apply to {frames}"
            )
