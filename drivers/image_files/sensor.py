"""What a file fails to say of its counts, and its first frame shows."""

from dataclasses import dataclass

import numpy as np

from unlensed.drivers.image_files.mosaics import apparent_mosaic, apparent_packing
from unlensed.drivers.image_files.planes import (
    NeedsOption,
    Planes,
)
from unlensed.drivers.image_files.reading import Reading


@dataclass(frozen=True)
class Sensor:
    """What the counts mean, as the user, the file or its first frame says."""

    bayer: str | None
    black_level: float | None
    notes: tuple[str, ...] = ()
    bayer_is_guessed: bool = False


def sensor_of(
    frame: np.ndarray, planes: Planes, reading: Reading, name: str, *, is_colour: bool
) -> Sensor:
    """Raises `NeedsOption` if the frame holds packed bytes rather than pixels."""
    bayer, black_level, notes = reading.bayer or planes.bayer, planes.black_level, []
    if not (reading.pixel_format or planes.record) and (formats := apparent_packing(frame)):
        raise NeedsOption(
            f"{name} seems to hold a camera's bytes rather than pixels; give "
            f"--pixel-format, such as {formats}, or Mono8 if they are pixels"
        )
    if black_level is None and frame.dtype.kind == "f" and not planes.record:
        black_level = _signed_zero(frame)
        if black_level:
            notes.append(
                f"The counts are negative, so darkness was taken to be {black_level:g}; "
                "--black-level can say otherwise."
            )
    elif black_level:
        notes.append(f"The file gives its black level as {black_level:g}.")
    guessed = None
    if not (bayer or planes.record or is_colour):
        guessed = apparent_mosaic(frame, black_level or 0.0)
    if guessed:
        notes.append(
            f"The frames look like a colour sensor's mosaic, {guessed} or {guessed[::-1]}, "
            "and were read as one; --bayer states the pattern, or none."
        )
    bayer = None if bayer == "none" else bayer or guessed
    return Sensor(bayer, black_level, tuple(notes), bool(guessed))


def _signed_zero(frame: np.ndarray) -> float | None:
    """Some programs fit unsigned counts into a signed type, from its lowest number up."""
    rows = frame[:: max(len(frame) // 32, 1)]
    if rows.mean() > -rows.std() or (rows != np.rint(rows)).any():
        return None
    return next((-(2.0**bits) for bits in (7, 15) if rows.min() >= -(2**bits)), None)
