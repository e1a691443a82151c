"""What the user says about frames: which to take, their geometry and their references."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from unlensed.app.frames.frames import Choice
from unlensed.app.runs.shots import CHANNEL, POSITION, TIME, Index
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.optics import MAX_DISTANCE_UM, Optics
from unlensed.resources.settings import Settings

FILE_KINDS = "dark", "background", "psf"
_Distance = Annotated[float, Field(gt=0, le=MAX_DISTANCE_UM)]


class Geometry(Settings):
    wavelength_um: float | None = Field(None, description="Of the light in vacuum, such as 532nm")
    pitch_um: float | None = Field(None, description="Between pixel centres, such as 1.34um")
    medium_index: float | None = Field(None, description="Between sample and sensor; 1 by default")
    distance_um: tuple[_Distance, ...] = Field(
        (),
        description="From sample to sensor: one for each frame, or the first with --step. "
        "For FZA, from object to plate",
    )
    step_um: float | None = Field(None, description="How much further each frame is than the last")
    black_level: float | None = Field(None, description="What a pixel reads in the dark, in counts")
    time_point: int | None = Field(
        None,
        ge=1,
        description="Which stack of a time-lapse, from 1; by default the first whole one",
    )

    position: int | None = Field(None, ge=1, description="Which position, from 1")
    channel: Annotated[int, Field(ge=1)] | str | None = Field(
        None,
        union_mode="left_to_right",
        description="Which channel: its number from 1, or its name",
    )

    def optics(self, stored: Optics | None, file_pitch_um: float | None) -> Optics:
        given = self.model_dump(include=set(Optics.model_fields), exclude_none=True)
        values = dict(stored) if stored else {"pitch_um": file_pitch_um} if file_pitch_um else {}
        values |= given
        for name, example in (("wavelength", "532nm"), ("pitch", "1.34um")):
            if f"{name}_um" not in values:
                raise ValueError(f"image files need --{name}, such as --{name} {example}")
        return Optics(**values)


class Given(Settings):
    """What a source of frames lacks, or states wrongly. It replaces what the source says."""

    geometry: Geometry = Geometry()
    at: dict[str, int] = Field(default_factory=dict)
    """The point, from 1, on each axis that `geometry` has no field for."""
    fza: dict[str, Any] = Field(default_factory=dict)
    """The keys of `Plate` and `Binning`, but for the distance, with values as users type them."""
    dark: tuple[Path, ...] = ()
    background: tuple[Path, ...] = ()
    psf: tuple[Path, ...] = ()
    range_um: tuple[float, float] | None = None
    metric: FocusMetric = "rings"
    device: str = "auto"

    @property
    def choice(self) -> Choice:
        geometry = self.geometry
        named = {TIME: geometry.time_point, POSITION: geometry.position, CHANNEL: geometry.channel}
        return {**named, **self.at}

    def at_index(self, index: Index) -> Self:
        """With the stack at this index chosen."""
        at = {axis: number + 1 for axis, number in index.items()}
        fields = {TIME: "time_point", POSITION: "position", CHANNEL: "channel"}
        named = {name: at.pop(axis) for axis, name in fields.items() if axis in at}
        geometry = self.geometry.model_copy(update=named)
        return self.model_copy(update={"geometry": geometry, "at": self.at | at})

    def files(self) -> dict[str, list[str]]:
        """Those of each kind, for a result's record."""
        return {kind: [str(path.absolute()) for path in getattr(self, kind)] for kind in FILE_KINDS}
