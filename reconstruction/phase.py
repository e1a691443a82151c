"""From wrapped phase to something that can be measured."""

import numpy as np

_FIT_SAMPLES = 100_000


def unwrap(phase: np.ndarray) -> np.ndarray:
    """With whole turns added so that neighbours agree, and the median within ±π."""
    if all(np.abs(np.diff(phase, axis=axis)).max(initial=0) < np.pi for axis in (0, 1)):
        return phase
    from skimage.restoration import unwrap_phase  # slow to import

    unwrapped = unwrap_phase(phase, rng=0)
    turns = np.round(np.median(unwrapped[::4, ::4]) / (2 * np.pi))
    return np.asarray(unwrapped - 2 * np.pi * turns, np.float32)


def remove_tilt(phase: np.ndarray) -> np.ndarray:
    """Less the plane that fits the background, which must be over half the unwrapped image."""
    y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in phase.shape)
    stride = max(int((phase.size / _FIT_SAMPLES) ** 0.5), 1)
    terms = np.stack(np.broadcast_arrays(1.0, y[::stride, None], x[::stride]), -1).reshape(-1, 3)
    values = phase[::stride, ::stride].ravel()
    background = np.ones(len(values), bool)
    for _ in range(12):  # least trimmed squares: refit to the half that fits best
        plane = np.linalg.lstsq(terms[background], values[background])[0]
        misfit = np.abs(values - terms @ plane)
        background = misfit <= np.median(misfit)
    level, down, across = plane.astype(np.float32)
    return np.asarray(phase - (level + down * y[:, None]) - across * x)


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
