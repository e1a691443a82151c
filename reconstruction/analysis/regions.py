"""A region of any shape, and what an image holds within it."""

import re
from dataclasses import dataclass

import numpy as np
from pydantic import Field, model_serializer, model_validator

from unlensed.resources.settings import Settings

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*(?:[uµμ]m)?\s*"


class Region(Settings):
    """A polygon's corners as x and y, in µm. Users write X,Y:X,Y:X,Y, or two corners of a box."""

    corners_um: tuple[tuple[float, float], ...] = Field(min_length=2, max_length=10_000)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if isinstance(value, list | tuple | np.ndarray):
            return {"corners_um": np.asarray(value, float).tolist()}
        if not isinstance(value, str):
            return value
        matches = [re.fullmatch(f"{_NUMBER},{_NUMBER}", each) for each in value.split(":")]
        if len(matches) < 2 or not all(matches):
            raise ValueError(f"{value!r} is not a region like 100,50:400,300, in µm")
        return {"corners_um": [each.groups() for each in matches if each]}

    @model_serializer
    def _to_text(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return ":".join(
            ",".join(np.format_float_positional(each, 4, trim="-") for each in corner)
            for corner in self.corners_um
        )

    @property
    def polygon_um(self) -> np.ndarray:
        if len(self.corners_um) > 2:
            return np.array(self.corners_um)
        (left, top), (right, bottom) = self.corners_um
        return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])

    def mask(
        self, shape: tuple[int, int], pitch_um: float, origin_um: tuple[float, float]
    ) -> np.ndarray:
        """The pixels whose centres are inside, given the x and y of the first one's.

        OpenCV's fill takes in every pixel that the outline touches, which overstates an area.
        """
        corners = (self.polygon_um - origin_um) / pitch_um
        crossings = np.zeros((shape[0], shape[1] + 1), bool)
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, 0), strict=True):
            rows = np.arange(*np.ceil(sorted((y0, y1))).clip(0, shape[0]).astype(int))
            if len(rows):
                columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0))
                crossings[rows, columns.clip(0, shape[1]).astype(int)] ^= True
        return np.logical_xor.accumulate(crossings[:, :-1], 1)


@dataclass(frozen=True)
class Contents:
    """Of a region, in the image's unit."""

    area_um2: float
    integral: float
    """Over the area, so in that unit times µm²."""
    mean: float
    spread: float
    """The standard deviation."""
    least: float
    most: float


def contents(
    image: np.ndarray, region: Region, pitch_um: float, origin_um: tuple[float, float] = (0, 0)
) -> Contents:
    """`origin_um` is the x and y of the first pixel's centre. Colours are averaged."""
    values = image[region.mask((image.shape[0], image.shape[1]), pitch_um, origin_um)]
    if not len(values):
        raise ValueError(f"the region {region} holds no pixel of the picture")
    area_um2, mean = len(values) * pitch_um**2, float(values.mean(dtype=float))
    spread, least, most = (float(each(values)) for each in (np.std, np.min, np.max))
    return Contents(area_um2, mean * area_um2, mean, spread, least, most)
