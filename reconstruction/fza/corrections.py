"""How a real FZA bench departs from its drawing."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from unlensed.resources.settings import Settings

MOST_TILT_DEG, MOST_SCALE_ERROR, MOST_LEAK = 5.0, 0.2, 0.1
_WORST_CONDITION = 100
_COUNTS = {"tilt_deg": 2, "keystone": 2, "fall_off": 4, "colour_matrix": 9}
Flip = Literal["none", "horizontal", "vertical", "both"]


class Corrections(Settings):
    """What a calibration measures. With the defaults, the bench is as it is drawn.

    Pairs are x and y on the sensor, and t is the tangent of a ray's angle.
    """

    calibrated_at_um: float | None = Field(
        None,
        gt=0,
        title="Calibrated at",
        description="The distance of the point on which the centres and r1 were measured",
    )
    scales: tuple[Annotated[float, Field(ge=0.5, le=2)], ...] = Field(
        (), title="Plates' scales", description="Each plate's gap over the mean gap"
    )
    tilt_deg: tuple[Annotated[float, Field(ge=-MOST_TILT_DEG, le=MOST_TILT_DEG)], ...] = Field(
        (), title="Mask's tilt", description="How the gap grows along x and y, in degrees"
    )
    etch_um: float = Field(
        0, ge=-100, le=100, title="Over-etch", description="How far each edge lies in the chrome"
    )
    leak: float = Field(
        0, ge=0, le=MOST_LEAK, title="Leak", description="The share of light that the chrome passes"
    )
    distortion: float = Field(
        0,
        ge=-0.3,
        le=1,
        title="Distortion",
        description="k of the glass: a shadow that moves by s gaps comes from t = s (1 + k s²)",
    )
    rotation_deg: float = Field(
        0, ge=-180, le=180, title="Rotation", description="Of the object on the sensor, clockwise"
    )
    keystone: tuple[Annotated[float, Field(ge=-0.5, le=0.5)], ...] = Field(
        (), title="Keystone", description="The slope of the object's plane along x and y"
    )
    fall_off: tuple[Annotated[float, Field(ge=-100, le=100)], ...] = Field(
        (), title="Fall-off", description="The log of the response, in terms of t², t⁴, tx and ty"
    )
    colour_matrix: tuple[Annotated[float, Field(allow_inf_nan=False)], ...] = Field(
        (),
        title="Colour matrix",
        description="What the red, green and blue pixels take from each primary, row by row",
    )
    tone_curve: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (), title="Tone curve", description="The display's light at even steps from black to white"
    )
    flip: Flip = Field("none", title="Flip", description="Mirror the picture, as a PSF may need")

    @model_validator(mode="after")
    def _check_corrections(self) -> Self:
        for name, count in _COUNTS.items():
            if len(values := getattr(self, name)) not in (0, count):
                key = name.removesuffix("_deg")
                raise ValueError(f"{key} has {count} values, not {len(values)}")
        if self.tone_curve and (len(self.tone_curve) < 3 or min(np.diff(self.tone_curve)) <= 0):
            raise ValueError("tone_curve has three or more values, each above the last")
        matrix = np.reshape(self.colour_matrix or np.eye(3), (3, 3))
        strongest, _, weakest = np.linalg.svd(matrix, compute_uv=False)
        if weakest * _WORST_CONDITION <= strongest or min(self.white) <= 0:
            raise ValueError("colour_matrix does not tell the three primaries apart")
        return self

    @property
    def white(self) -> np.ndarray:
        """What the red, green and blue pixels take from the display's white."""
        return np.asarray(np.reshape(self.colour_matrix or np.eye(3), (3, 3)).sum(1))

    @property
    def unmixing(self) -> np.ndarray:
        """From white-balanced colours to the display's primaries."""
        matrix = np.reshape(self.colour_matrix or np.eye(3), (3, 3))
        return np.asarray(np.linalg.inv(matrix) * self.white)

    @property
    def bends(self) -> bool:
        """Whether the plates see anything but the picture itself."""
        terms = self.distortion, self.rotation_deg, *self.tilt_deg, *self.keystone, *self.fall_off
        return any(terms) or any(scale != 1 for scale in self.scales)

    def changed(self, **values: object) -> Self:
        return self.model_copy(update=values)
