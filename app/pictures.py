"""From numbers to something to look at."""

import cv2
import numpy as np

from unlensed.app.acquisition.exposure import sample_pixels


def display_levels(image: np.ndarray) -> tuple[float, float]:
    """Black and white, leaving out the few most extreme values."""
    values = np.sort(sample_pixels(image, 40_000))
    low, high = (float(values[index]) for index in (len(values) // 2000, -1 - len(values) // 2000))
    return low, max(high, low + 1e-6)


def to_grey(image: np.ndarray, levels: tuple[float, float]) -> np.ndarray:
    low, high = levels
    scale = 255 / (high - low)
    return cv2.addWeighted(image, scale, image, 0, -low * scale, dtype=cv2.CV_8U)


def side_by_side(images: list[np.ndarray], longest_side: int) -> np.ndarray:
    """Each in its own levels, reduced to fit."""
    height, width = images[0].shape
    scale = min(longest_side / max(height, width), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    small = (cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images)
    return np.hstack([to_grey(image, display_levels(image)) for image in small])
