"""A display's tone curve and colours: measuring them, and going between light and file values."""

from collections.abc import Sequence

import cv2
import numpy as np

_GAMMA = 2.2  # curves are interpolated after this root, where a display's is nearly straight
# Shares of white, tuned on four photographs on a simulated, calibrated bench: the light below which
# a colour is calmed, and the contrast that is kept as an edge there.
_DARK, _EDGE, _CALM_PX = 0.1, 0.01, 1.2
_SRGB_STEPS = np.linspace(0, 1, 1024)
_SRGB = np.where(
    _SRGB_STEPS <= 0.04045, _SRGB_STEPS / 12.92, ((_SRGB_STEPS + 0.055) / 1.055) ** 2.4
)


def values_of(light: np.ndarray, tone_curve: Sequence[float] = ()) -> np.ndarray:
    """What a file holds for this light, both from 0 to 1. With no curve it is sRGB."""
    steps, roots = _knots(tone_curve)
    return np.asarray(np.interp(light.clip(0) ** (1 / _GAMMA), roots, steps), np.float32)


def light_of(values: np.ndarray, tone_curve: Sequence[float] = ()) -> np.ndarray:
    """The inverse of `values_of`."""
    return np.asarray(np.interp(values, *_knots(tone_curve)) ** _GAMMA, np.float32)


def calm_in_the_dark(light: np.ndarray) -> np.ndarray:
    """Of (colour, y, x) from 0 to 1, with less noise where a tone curve would magnify it.

    A faint colour follows the mean of all three, by a guided filter. Bright ones stay as they are.
    """

    def near(planes: np.ndarray, px: float = _CALM_PX) -> np.ndarray:
        return np.stack([cv2.GaussianBlur(each, (0, 0), px) for each in planes])

    grey = light.mean(0, keepdims=True)
    level, levels = near(grey), near(light)
    slopes = (near(grey * light) - level * levels) / (near(grey**2) - level**2 + _EDGE**2)
    calm = near(slopes, 0.7 * _CALM_PX) * grey + near(levels - slopes * level, 0.7 * _CALM_PX)
    return np.asarray(light + (calm - light) / (1 + (calm.clip(0) / _DARK) ** 2))


def after_one_gain(picture: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Scaled to lie as near to the reference as it can."""
    return np.asarray(picture * ((picture * reference).sum() / ((picture**2).sum() or 1)))


def tone_curve_from(levels: Sequence[np.ndarray]) -> tuple[float, ...]:
    """From the light of even steps of grey, the first above black, up to white."""
    curve = np.array([0, *(each.sum() / levels[-1].sum() for each in levels)]).round(5)
    if not levels[-1].sum() > 0 or not (np.diff(curve) > 0).all():
        raise ValueError(
            "the greys do not grow brighter from black to white; take them all with one exposure"
        )
    return tuple(curve.tolist())


def colour_matrix_from(primaries: Sequence[np.ndarray]) -> tuple[float, ...]:
    """From what the sensor's colours, or its only one, read of red, green and blue.

    It is scaled so that white keeps its mean.
    """
    readings = np.transpose(primaries)
    matrix = readings if len(readings) == 3 else np.diag(readings[0])
    if not (matrix.sum(0) > 0).all():
        raise ValueError("red, green or blue is no brighter than black")
    return tuple((matrix * 3 / matrix.sum()).round(5).flatten().tolist())


def _knots(tone_curve: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    curve = np.array(tone_curve) if tone_curve else _SRGB
    steps = np.linspace(0, 1, len(curve))
    if not tone_curve:
        return steps, curve ** (1 / _GAMMA)
    # Between the measured steps, follow the power law that suits them best.
    power = np.median(np.log(curve[1:-1]) / np.log(steps[1:-1]))
    fine = np.interp(_SRGB_STEPS, steps, curve ** (1 / power)) ** power
    return _SRGB_STEPS, fine ** (1 / _GAMMA)
