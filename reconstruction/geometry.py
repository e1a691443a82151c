"""How one hologram was taken."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from unlensed.reconstruction.optics import Optics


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

    def rise_um(
        self, shape: tuple[int, int], rows: slice, columns: slice, pitch_um: float
    ) -> float:
        """From the centre of frames of this shape to that of a part."""
        parts = zip(self, (rows, columns), shape, strict=True)
        return (
            sum(slope * (sum(part.indices(n)[:2]) - n) for slope, part, n in parts) * pitch_um / 2
        )

    def reach_um(self, shape: tuple[int, int], pitch_um: float) -> float:
        """From the centre to the highest corner."""
        return (abs(self.down) * shape[0] + abs(self.right) * shape[1]) * pitch_um / 2

    @property
    def report(self) -> dict[str, list[float]]:
        return {"tilt_down_right_deg": [round(math.degrees(math.atan(each)), 3) for each in self]}

    @property
    def advice(self) -> str:
        degrees = math.degrees(math.atan(math.hypot(*self)))
        return (
            f"The sample is tilted by {degrees:.2g}°, so each part was focused at its own "
            "distance. The distance stated is that of the centre."
        )


LEVEL = Tilt(0.0, 0.0)
