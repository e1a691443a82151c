"""How one hologram was taken."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from unlensed.reconstruction.optics import Optics

_ANGLES, _OFFSET = "tilt_down_right_deg", "tilt_offset_um"


@dataclass(frozen=True)
class FrameGeometry:
    """What the forward model needs to know of one frame, beyond the optics that all share.

    Lengths are at the sample's scale. There, a point source that magnifies M times from a distance
    z makes the fringes that a plane wave makes from z / M.
    """

    distance_um: float
    """From the sample to the sensor, divided by the magnification."""
    wavelength_um: float
    """In vacuum."""
    shift_um: tuple[float, float] = (0.0, 0.0)
    """How far the sample lay (down, right) of where it was in the first frame."""
    magnification: float = 1.0
    blur_um: float = 0.0
    """The diameter of the disc over which the source's size spreads the intensity."""
    bandwidth_um: float = 0.0
    """The full width of the light's spectrum at half its height, in vacuum."""
    source_um: float | None = None
    """From a point source to the sample, as stated."""

    @classmethod
    def of(cls, optics: Optics, distance_um: float) -> Self:
        """For a sample that is truly this far from the sensor."""
        magnification, source_um = optics.magnification(distance_um), optics.source_distance_um
        return cls(
            distance_um / magnification,
            optics.wavelength_um,
            magnification=magnification,
            blur_um=optics.source_size_um * abs(distance_um) / source_um if source_um else 0.0,
            bandwidth_um=optics.bandwidth_um,
            source_um=source_um and source_um - distance_um,
        )

    def true_um(self, plain_um: float) -> float:
        """How far from the sensor a sample is, whose fringes at this scale seem this far."""
        if (near_um := self.source_um) is None:
            return plain_um
        source_um, on_sensor_um = near_um * self.magnification, plain_um * self.magnification**2
        return source_um * on_sensor_um / (source_um + on_sensor_um)

    def plain_um(self, true_um: float) -> float:
        """The inverse of `true_um`."""
        if (near_um := self.source_um) is None:
            return true_um
        source_um = near_um * self.magnification
        return true_um * source_um / (source_um - true_um) / self.magnification**2


class Tilt(NamedTuple):
    """How much further from the sensor the sample gets, for each length that one goes along it."""

    down: float
    right: float
    offset_um: float = 0.0
    """How much further its centre is than stated, if the distance was taken elsewhere on it."""

    @classmethod
    def reported(cls, report: Mapping[str, Any]) -> "Tilt":
        """The inverse of `report`."""
        down, right = (math.tan(math.radians(each)) for each in report.get(_ANGLES, (0, 0)))
        return cls(down, right, report.get(_OFFSET, 0.0))

    @property
    def slope(self) -> float:
        return math.hypot(self.down, self.right)

    def for_part(
        self, shape: tuple[int, int], rows: slice, columns: slice, pitch_um: float
    ) -> tuple["Tilt", float]:
        """Its own tilt, and how much further its centre is than the whole was stated to be."""
        down, right = (
            (sum(part.indices(n)[:2]) - n) * pitch_um / 2
            for part, n in zip((rows, columns), shape, strict=True)
        )
        return Tilt(self.down, self.right), self.offset_um + self.down * down + self.right * right

    def reach_um(self, shape: tuple[int, int], pitch_um: float) -> float:
        """From the stated distance to that of the corner that differs most."""
        corner_um = (abs(self.down) * shape[0] + abs(self.right) * shape[1]) * pitch_um / 2
        return corner_um + abs(self.offset_um)

    @property
    def report(self) -> dict[str, Any]:
        angles = [round(math.degrees(math.atan(each)), 3) for each in (self.down, self.right)]
        return {_ANGLES: angles} | ({_OFFSET: round(self.offset_um, 3)} if self.offset_um else {})

    @property
    def advice(self) -> str:
        way = "further" if self.offset_um > 0 else "nearer"
        centre = f"{abs(self.offset_um):.0f} µm {way} than" if self.offset_um else "at"
        return (
            f"The sample is tilted by {math.degrees(math.atan(self.slope)):.2g}°, so each part was "
            f"focused at its own distance. Its centre is {centre} the distance stated."
        )


LEVEL = Tilt(0.0, 0.0)
