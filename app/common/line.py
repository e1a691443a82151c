"""A line across an image, and the profile along it."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import model_serializer, model_validator

from unlensed.app.common.channels import Channel, Grid
from unlensed.app.common.result import Table
from unlensed.reconstruction.phase import line_profile
from unlensed.resources.settings import Settings

_NUMBER = r"\s*(\d+(?:\.\d*)?)\s*"


class Line(Settings):
    """Its ends as x and y, in pixels. Users write it, and records store it, as X,Y:X,Y."""

    start: tuple[float, float]
    end: tuple[float, float]

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if not (match := re.fullmatch(f"{_NUMBER},{_NUMBER}:{_NUMBER},{_NUMBER}", value)):
            raise ValueError(f"{value!r} is not a line like 10,20:300,20")
        x0, y0, x1, y1 = map(float, match.groups())
        return {"start": (x0, y0), "end": (x1, y1)}

    @model_serializer
    def _to_text(self) -> str:
        return str(self)

    def __str__(self) -> str:
        numbers = (np.format_float_positional(x, trim="-") for x in (*self.start, *self.end))
        return "{},{}:{},{}".format(*numbers)

    def check_within(self, shape: Sequence[int]) -> None:
        if any(x > shape[1] - 1 or y > shape[0] - 1 for x, y in (self.start, self.end)):
            raise ValueError(f"the line {self} leaves the {shape[1]} × {shape[0]} frame")

    def profile(self, channels: Mapping[Channel, np.ndarray], grid: Grid) -> Table:
        """Each channel's values along it."""
        profiles = [line_profile(image, self.start, self.end) for image in channels.values()]
        names = ("_".join(filter(None, (each.name, each.unit))) for each in channels)
        positions = profiles[0][0] * grid.step
        return Table(
            ["position_um" if grid.pitch_um else "position_px", *names],
            list(zip(positions, *(values for _, values in profiles), strict=True)),
        )
