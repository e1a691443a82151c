"""A point source's magnified shadows, as if a plane wave had cast them."""

import math

import numpy as np

from unlensed.reconstruction.optics import Optics

_MOST_ZONES = 1.2  # simulated dark discs are placed rightly at 0.8, and may not be at 1.6


class Shadow:
    """A point that is magnified M times from z makes the fringes that a plane wave makes from M z.

    So one search serves all depths, and each swimmer is put in its true place afterwards.
    """

    def __init__(
        self, optics: Optics, shape: tuple[int, int], range_um: tuple[float, float]
    ) -> None:
        if not 0 <= range_um[0] < range_um[1]:
            raise ValueError("the range runs from a nearer distance to a further one, from 0 on")
        self._optics, self.shape = optics, shape
        axis_px = np.divide([optics.axis_y_um, optics.axis_x_um], optics.pitch_um)
        self._axis_px = np.subtract(shape, 1) / 2 + axis_px
        optics.magnification(range_um[1])  # refuses a range that reaches the source
        middle = optics.magnification(sum(range_um) / 2)
        self.pixel_um = optics.pitch_um / middle
        """A pixel, as the middle of the range sees it."""
        # At this scale the fringes agree in the fourth power of their radius too.
        self._scale = math.sqrt(3 * middle * (middle - 1) + 1)
        self.plane = Optics(
            wavelength_um=optics.wavelength_um,
            pitch_um=optics.pitch_um,
            medium_index=optics.medium_index,
        ).model_copy(update={"pitch_um": optics.pitch_um / self._scale})
        near_um, far_um = (z * optics.magnification(z) / self._scale**2 for z in range_um)
        corner_px = np.maximum(self._axis_px, shape - self._axis_px)
        self.plane_range_um = near_um, far_um * float(self._slants(corner_px[None])[0])

    def is_too_near(self, size_um: float) -> bool:
        """Whether swimmers this wide cast shadows rather than fringes, so that depth is unsure."""
        width_um = size_um / self.pixel_um * self.plane.pitch_um
        zone_um2 = self.plane.medium_wavelength_um * sum(self.plane_range_um) / 2
        return width_um**2 > _MOST_ZONES * zone_um2

    def in_the_sample(
        self, places_px: np.ndarray, depths_um: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """From (y, x) on the sensor and depths under the plane wave: (x, y, z) in µm from the
        first pixel's centre, and the width of a pixel at each."""
        pitch_um, source_um = self._optics.pitch_um, self._optics.source_distance_um or math.inf
        from_axis_px = places_px - self._axis_px
        apparent_um = depths_um * self._scale**2 / self._slants(from_axis_px)
        magnifications = 1 + apparent_um.clip(0) / source_um
        pixels_um = pitch_um / magnifications
        y_um, x_um = (self._axis_px * pitch_um + from_axis_px * pixels_um[:, None]).T
        return np.column_stack([x_um, y_um, apparent_um / magnifications]), pixels_um

    def on_the_sensor_px(self, places_um: np.ndarray) -> np.ndarray:
        """The (y, x) of the shadows of swimmers at (x, y, z)."""
        pitch_um, source_um = self._optics.pitch_um, self._optics.source_distance_um or math.inf
        from_axis_px = places_um[:, 1::-1] / pitch_um - self._axis_px
        return np.asarray(self._axis_px + from_axis_px / (1 - places_um[:, 2:3] / source_um))

    def _slants(self, from_axis_px: np.ndarray) -> np.ndarray:
        """Off the axis a point seems further: sec θ times one way, and sec³ θ times the other."""
        source_um = self._optics.source_distance_um or math.inf
        secants = np.hypot(1, np.hypot(*from_axis_px.T) * self._optics.pitch_um / source_um)
        return np.asarray((secants + secants**3) / 2)
