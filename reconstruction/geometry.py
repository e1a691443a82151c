"""How one hologram was taken."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FrameGeometry:
    """What the forward model needs to know of one frame, beyond the optics that all share."""

    distance_um: float
    """From the sample to the sensor."""
    wavelength_um: float
    """In vacuum."""
    shift_um: tuple[float, float] = (0.0, 0.0)
    """How far the sample lay (down, right) of where it was in the first frame."""
