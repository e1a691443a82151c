"""From wrapped phase to something that can be measured."""

import cv2
import numpy as np

_FIT_SAMPLES, _FLAT_SHARE = 100_000, 0.25
_TOLERANCES = 0.15, 0.15, 0.15, 0.1, 0.1, 0.1, 0.05, 0.05  # radians


def unwrap(phase: np.ndarray) -> np.ndarray:
    """With whole turns added so that neighbours agree, and the median within ±π."""
    if all(np.abs(np.diff(phase, axis=axis)).max(initial=0) < np.pi for axis in (0, 1)):
        return phase
    from skimage.restoration import unwrap_phase  # slow to import

    unwrapped = unwrap_phase(phase, rng=0)
    turns = np.round(np.median(unwrapped[::4, ::4]) / (2 * np.pi))
    return np.asarray(unwrapped - 2 * np.pi * turns, np.float32)


def remove_tilt(phase: np.ndarray, samples: int = _FIT_SAMPLES) -> np.ndarray:
    """Unwrapped phase, less the plane of its background.

    That is the plane on which the most flat places lie, so it need not be most of the image.
    """
    y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in phase.shape)
    stride = max(int((phase.size / samples) ** 0.5), 1)
    terms = np.stack(np.broadcast_arrays(1.0, y[::stride, None], x[::stride]), -1).reshape(-1, 3)
    smooth = cv2.blur(np.asarray(phase, np.float32), (3, 3))
    values, slopes = smooth[::stride, ::stride].ravel(), _slopes(smooth, stride)
    typical = np.median(slopes, 1)
    steepness = np.hypot(*(slopes - typical[:, None]))
    flat = steepness <= np.quantile(steepness, _FLAT_SHARE)
    terms, values = terms[flat], values[flat]
    halves = (np.array(phase.shape) - 1) / 2
    tilts = np.zeros(2), typical * halves, np.linalg.lstsq(terms, values)[0][1:]
    fits = [_most_shared_plane(terms, values, tilt) for tilt in tilts]
    level, down, across = max(fits, key=lambda fit: fit[0])[1].astype(np.float32)
    return np.asarray(phase - (level + down * y[:, None]) - across * x)


def _slopes(image: np.ndarray, stride: int) -> np.ndarray:
    """Down and across, for each pixel in `stride`."""
    rows, columns = (np.arange(0, n, stride) for n in image.shape)
    (up, down), (left, right) = (
        ((at - 1).clip(0), (at + 1).clip(max=n - 1))
        for at, n in zip((rows, columns), image.shape, strict=True)
    )
    slopes = (
        image[np.ix_(down, columns)] - image[np.ix_(up, columns)],
        image[np.ix_(rows, right)] - image[np.ix_(rows, left)],
    )
    return np.reshape(slopes, (2, -1)) / 2


def _most_shared_plane(
    terms: np.ndarray, values: np.ndarray, tilt: np.ndarray
) -> tuple[float, np.ndarray]:
    """From this tilt and the commonest level, with ever less tolerance. Also its support."""
    levels = np.sort(values - terms[:, 1:] @ tilt)
    counts = np.searchsorted(levels, levels + 2 * _TOLERANCES[0]) - np.arange(len(levels))
    first = int(counts.argmax())
    plane = np.array([levels[first + counts[first] // 2], *tilt])
    for tolerance in _TOLERANCES:
        misfit = values - terms @ plane
        weights = np.exp(-0.5 * (misfit / tolerance) ** 2)
        weighted = terms.T * weights
        plane += np.linalg.lstsq(weighted @ terms, weighted @ misfit)[0]
    return float(weights.sum()), plane


def optical_path_nm(phase: np.ndarray, wavelength_um: float) -> np.ndarray:
    """Over the background's, from wrapped phase and the wavelength in vacuum."""
    return np.asarray(remove_tilt(unwrap(phase)) * (wavelength_um * 1e3 / (2 * np.pi)))


def line_profile(
    image: np.ndarray, start_xy: tuple[float, float], end_xy: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Distances in pixels along a line, and the values there. NaN outside the image."""
    length = float(np.hypot(*np.subtract(end_xy, start_xy)))
    last = np.array(image.shape) - 1
    count = int(np.ceil(length)) + 1
    places = np.linspace(start_xy[::-1], end_xy[::-1], count)
    # Bilinear, without SciPy, whose import would hold the window up.
    before = places.clip(0, last).astype(int)
    top, left = before.T
    bottom, right = np.minimum(before + 1, last).T
    down, across = (places - before).T
    upper, lower = (
        image[row, left] * (1 - across) + image[row, right] * across for row in (top, bottom)
    )
    inside = ((places >= 0) & (places <= last)).all(1)
    return np.linspace(0, length, count), np.where(
        inside, upper * (1 - down) + lower * down, np.nan
    )
