"""What the user says of a recording's geometry."""

from typing import Annotated

from pydantic import Field

from unlensed.drivers.device import Settings
from unlensed.reconstruction.optics import MAX_DISTANCE_UM, Optics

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

    def optics(self, stored: Optics | None, file_pitch_um: float | None) -> Optics:
        given = self.model_dump(include=set(Optics.model_fields), exclude_none=True)
        values = dict(stored) if stored else {"pitch_um": file_pitch_um} if file_pitch_um else {}
        values |= given
        for name, example in (("wavelength", "532nm"), ("pitch", "1.34um")):
            if f"{name}_um" not in values:
                raise ValueError(f"image files need --{name}, such as --{name} {example}")
        return Optics(**values)
