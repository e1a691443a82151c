"""Pixels that do not measure the light: dead, hot or saturated."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_DEAD_BELOW, _HOT_ABOVE = 0.1, 1.8


def stuck_pixels(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Flat indices of pixels that lie far outside all their neighbours, in every frame."""
    brightest, darkest = (reduce(pick, frames) for pick in (np.maximum, np.minimum))
    if brightest.dtype not in (np.uint8, np.uint16):
        brightest, darkest = brightest.astype(np.float32), darkest.astype(np.float32)
    mean = np.float32(darkest[::7, ::7].mean())
    lowest, highest = cv2.erode(darkest, _NEIGHBOURS), cv2.dilate(brightest, _NEIGHBOURS)
    dead = (brightest < lowest * np.float32(_DEAD_BELOW)) & (lowest > mean / 4)
    hot = (darkest > highest * np.float32(_HOT_ABOVE)) & (darkest > mean)
    return np.flatnonzero(dead | hot)


def saturated_pixels(frame: np.ndarray) -> np.ndarray:
    """Flat indices of the pixels at the frame's maximum, if they pile up there."""
    peak = frame.max()
    near = np.flatnonzero(frame > 0.98 * float(peak))
    at_peak = frame.ravel()[near] == peak
    piled_up = at_peak.sum() > max(8, len(near) // 4) and peak > frame.min()
    return near[at_peak] if piled_up else near[:0]
