"""How to reconstruct, and what to make of the result."""

from typing import Any

import numpy as np
from pydantic import Field

from unlensed.app.common.line import Line
from unlensed.reconstruction.method_input import MethodInput
from unlensed.reconstruction.methods import reconstruct
from unlensed.reconstruction.result import Image, Monitor, Reconstruction
from unlensed.resources.settings import Settings


class Extras(Settings):
    unwrap: bool = Field(False, description="Unwrap the phase")
    flatten: bool = Field(False, description="Unwrap the phase and remove the background's tilt")
    optical_path: bool = Field(False, description="Also write the optical path in nm")
    line: Line | None = Field(None, description="Also write a profile from X,Y:X,Y, in pixels")
    depth_span_um: float | None = Field(
        None,
        gt=0,
        le=1e7,
        description="Also write a depth stack this deep, and an all-in-focus image",
    )
    depth_planes: int = Field(21, ge=2, le=1000, description="Planes in the depth stack")

    @property
    def depth_offsets_um(self) -> list[float]:
        half_um = (self.depth_span_um or 0) / 2
        offsets_um: list[float] = np.linspace(-half_um, half_um, self.depth_planes).tolist()
        return offsets_um if half_um else []


class Recipe(Settings):
    method: str
    settings: dict[str, Any] = Field(default_factory=dict)
    device: str = "auto"
    extras: Extras = Extras()

    def apply(self, frames: MethodInput, monitor: Monitor) -> Reconstruction | Image:
        solved: Reconstruction | Image = reconstruct(
            frames, self.method, device=self.device, monitor=monitor, **self.settings
        )
        return solved
