"""What stays still in a movie."""

from collections.abc import Callable

import numpy as np

MIN_FRAMES = 3
# The median of 63 frames adds 1 % to a frame's noise.
_MOST_FRAMES, _MOST_BYTES, _BAND_VALUES = 63, 600_000_000, 2_000_000


def spread_over(count: int, frame_bytes: int) -> list[int]:
    """The numbers of as many of a movie's frames as its median takes."""
    used = min(count, _MOST_FRAMES, max(_MOST_BYTES // frame_bytes, MIN_FRAMES))
    return [round(each) for each in np.linspace(0, count - 1, used).tolist()]


def median_background(read: Callable[[int], np.ndarray], count: int) -> np.ndarray:
    """Each pixel's median over frames spread evenly through the movie, as float32.

    Its time and memory do not grow with the movie's length.
    """
    if count < MIN_FRAMES:
        raise ValueError(
            f"a median background needs at least {MIN_FRAMES} time points, and there are {count}"
        )
    first = read(0)
    used = len(numbers := spread_over(count, first.nbytes))
    frames = np.empty((used, first.size), first.dtype)
    for row, number in zip(frames, numbers, strict=True):
        row[:] = (read(number) if number else first).ravel()
    median, band = np.empty(first.size, np.float32), _BAND_VALUES // used
    for start in range(0, first.size, band):
        # Sorting short rows of floats is vectorised, and so beats NumPy's own median.
        values = frames[:, start : start + band].T.astype(np.float32, order="C")
        values.sort()
        median[start : start + band] = (values[:, (used - 1) // 2] + values[:, used // 2]) / 2
    return median.reshape(first.shape)
