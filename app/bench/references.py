"""Dark and background frames, which hold only for the settings they were taken with."""

import math
from typing import Literal

from unlensed.drivers.camera.protocol import Capture

ReferenceKind = Literal["dark", "background"]
REFERENCE_EXPOSURES = 8


def matching_part(reference: Capture, frame: Capture) -> tuple[slice, slice] | None:
    """The part of a reference that lies under a frame, or None if it does not apply."""
    same = (
        (reference.binning, reference.pixel_format) == (frame.binning, frame.pixel_format)
        and math.isclose(reference.exposure_s or 0, frame.exposure_s or 0, rel_tol=1e-3)
        and math.isclose(reference.gain_db or 0, frame.gain_db or 0, abs_tol=0.01)
    )
    whole, part = reference.region, frame.region
    if not (same and whole and part):
        return None
    x, y = part.x - whole.x, part.y - whole.y
    if not (0 <= x <= whole.width - part.width and 0 <= y <= whole.height - part.height):
        return None
    return slice(y, y + part.height), slice(x, x + part.width)
