"""An image as a pane draws it."""

from dataclasses import dataclass

import numpy as np

from unlensed.app.common.pictures import ColourMap
from unlensed.app.common.viewport import Box


@dataclass(frozen=True)
class Layer:
    """An image at its place, with its colours."""

    values: np.ndarray
    levels: tuple[float, float]
    box_um: Box
    """In the pane. For holograms that is on the sensor, which refocusing does not rescale."""
    colours: ColourMap
    unit: str
    title: str
    own_box_um: Box | None = None
    """The same box as its result counts lengths, if that differs."""
    linear_light: bool = False

    @property
    def magnification(self) -> float:
        """A length in the pane, over that at the sample."""
        own = self.own_box_um or self.box_um
        return (self.box_um[2] - self.box_um[0]) / (own[2] - own[0])

    def to_pane(self, x_um: float, y_um: float) -> tuple[float, float]:
        (left, top, *_), scale = self.own_box_um or self.box_um, self.magnification
        return self.box_um[0] + (x_um - left) * scale, self.box_um[1] + (y_um - top) * scale

    def from_pane(self, x_um: float, y_um: float) -> tuple[float, float]:
        (left, top), scale = self.to_pane(0, 0), self.magnification
        return (x_um - left) / scale, (y_um - top) / scale
