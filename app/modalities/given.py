"""What the user says about frames: which to take, their geometry and their references."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from unlensed.app.bench.profile import CROSSTALK_HELP
from unlensed.app.common.fields import validated
from unlensed.app.common.quantities import split_name
from unlensed.app.frames.frames import Choice
from unlensed.app.runs.shots import CHANNEL, POSITION, TIME, Index
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.names import expanded
from unlensed.drivers.image_files.reading import Reading
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.optics import MAX_DISTANCE_UM, Optics
from unlensed.resources.settings import Settings

FILE_KINDS = "dark", "background", "flat", "psf"
MEDIAN = "median"
_Distance = Annotated[float, Field(gt=0, le=MAX_DISTANCE_UM)]
_OF_THE_LIGHT = Optics.model_fields.keys() - {"wavelength_um", "pitch_um", "medium_index"}


def _as_in_optics(name: str, title: str | None = None) -> Any:
    """A field that is None unless it is given."""
    return Field(None, title=title, description=Optics.model_fields[name].description)


class Geometry(Reading):
    """How the frames were taken, which of them is meant, and how their files are read."""

    wavelength_um: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        (), description="Of the light in vacuum, such as 532nm; for colour, 638nm,520nm,450nm"
    )
    pitch_um: float | None = Field(None, description="Between pixel centres, such as 1.34um")
    medium_index: float | None = Field(None, description="Between sample and sensor; 1 by default")
    distance_um: tuple[_Distance, ...] = Field(
        (),
        description="From sample to sensor: one for each frame, or the first with --step. "
        "For FZA, from object to plate",
    )
    step_um: float | None = Field(None, description="How much further each frame is than the last")
    black_level: float | None = Field(None, description="What a pixel reads in the dark, in counts")
    source_distance_um: float | None = _as_in_optics("source_distance_um")
    source_size_um: float | None = _as_in_optics("source_size_um")
    bandwidth_um: float | None = _as_in_optics("bandwidth_um")
    axis_x_um: float | None = _as_in_optics("axis_x_um", "Source right of centre")
    axis_y_um: float | None = _as_in_optics("axis_y_um", "Source below centre")
    moves: Literal["sample", "sensor"] | None = _as_in_optics("moves", "What moves")
    fill_factor: float | None = _as_in_optics("fill_factor")
    crosstalk: tuple[float, ...] = Field((), description=CROSSTALK_HELP)
    time_point: int | None = Field(
        None,
        ge=1,
        description="Which stack of a time-lapse, from 1; by default the first whole one",
    )

    @field_validator("wavelength_um", mode="before")
    @classmethod
    def _as_list(cls, value: object) -> object:
        return () if value is None else (value,) if np.isscalar(value) else value

    @property
    def of_holograms(self) -> dict[str, Any]:
        """What was given of a hologram's light and pixels, by the options' names."""
        names = sorted({*_OF_THE_LIGHT, "crosstalk"})
        return {split_name(name)[0]: getattr(self, name) for name in names}

    @property
    def reading(self) -> Reading:
        return Reading(**self.model_dump(include=set(Reading.model_fields)))

    def optics(self, stored: Optics | None, file_pitch_um: float | None) -> Optics:
        """The stored ones, with what is given. Of several wavelengths, it has the middle one."""
        given = self.model_dump(include=set(Optics.model_fields), exclude_none=True)
        if wavelengths_um := sorted(set(given.pop("wavelength_um"))):
            given["wavelength_um"] = wavelengths_um[(len(wavelengths_um) - 1) // 2]
        values = dict(stored) if stored else {"pitch_um": file_pitch_um} if file_pitch_um else {}
        values |= given
        for name, example in (("wavelength", "532nm"), ("pitch", "1.34um")):
            if f"{name}_um" not in values:
                raise ValueError(f"image files need --{name}, such as --{name} {example}")
        optics = validated(Optics, values)
        if optics.source_distance_um is None:
            for name in given.keys() & {"axis_x_um", "axis_y_um", "moves"}:
                option = split_name(name)[0].replace("_", "-")
                raise ValueError(f"--{option} is for a point source; give --source-distance too")
        return optics


class Given(Settings):
    """What a source of frames lacks, or states wrongly. It replaces what the source says."""

    geometry: Geometry = Geometry()
    at: dict[str, int] = Field(default_factory=dict)
    """The point, from 1, on each axis that `geometry` has no field for."""
    fza: dict[str, Any] = Field(default_factory=dict)
    """The keys of `FzaOptions`, but for the distance, with values as users type them."""
    dark: tuple[Path, ...] = ()
    background: tuple[Path, ...] = ()
    """`"median"` in place of files sets `median_background`."""
    median_background: bool = False
    """Divide by what stays still over the time points."""
    flat: tuple[Path, ...] = ()
    psf: tuple[Path, ...] = ()
    range_um: tuple[float, float] | None = None
    metric: FocusMetric = "rings"
    device: str = "auto"
    intent: Intent | None = None
    """What the axes of files are meant for. By default the other fields show that."""

    @model_validator(mode="before")
    @classmethod
    def _take_median(cls, values: Any) -> Any:
        background = values.get("background", ()) if isinstance(values, dict) else ()
        names = [background] if isinstance(background, str | Path) else background
        if MEDIAN not in map(str, names):
            return values
        if len(names) > 1:
            raise ValueError("give --background median or background files, not both")
        return values | {"background": (), "median_background": True}

    def intent_for(self, together: Collection[str]) -> Intent:
        """For a modality that takes these axes as one stack."""
        geometry = self.geometry
        intent = self.intent or Intent(
            stack=geometry.step_um is not None,
            distances_um=geometry.distance_um if len(geometry.distance_um) > 1 else (),
            movie=geometry.time_point is not None or self.median_background,
        )
        several = len(set(geometry.wavelength_um)) > 1
        return replace(
            intent,
            all_channels=CHANNEL in together or several,
            wavelengths_um=geometry.wavelength_um if several and CHANNEL not in together else (),
        )

    @property
    def choice(self) -> Choice:
        geometry = self.geometry
        named = {TIME: geometry.time_point, POSITION: geometry.position, CHANNEL: geometry.channel}
        return {**named, **self.at}

    def at_index(self, index: Index) -> Self:
        """With the stack at this index chosen, which says nothing new of the files' axes."""
        at = {axis: number + 1 for axis, number in index.items()}
        fields = {TIME: "time_point", POSITION: "position", CHANNEL: "channel"}
        named = {name: at.pop(axis) for axis, name in fields.items() if axis in at}
        if self.geometry.channel:  # it may name a colour within the channel
            named.pop("channel", None)
        geometry, intent = self.geometry.model_copy(update=named), self.intent_for(())
        return self.model_copy(update={"geometry": geometry, "at": self.at | at, "intent": intent})

    def files(self) -> dict[str, Any]:
        """The references of each kind, for a result's record."""
        files = {
            kind: [str(path.absolute()) for path in expanded(getattr(self, kind))]
            for kind in FILE_KINDS
        }
        return files | ({"median_background": True} if self.median_background else {})
