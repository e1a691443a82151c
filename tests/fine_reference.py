"""A camera for detail finer than its pixels, in NumPy. It shares no code with the product."""

from functools import cache

import numpy as np
from scipy import ndimage

from tests.optics_reference import propagate
from unlensed.reconstruction import Holograms, Optics

PITCH_UM, WAVELENGTH_UM, FINE, SIDE, MARGIN = 2.2, 0.6, 4, 96, 16
OPTICS = Optics(wavelength_um=WAVELENGTH_UM, pitch_um=PITCH_UM)
HEIGHTS_UM = 200, 222, 251, 270, 305, 330
AXIS_PX = (np.arange((SIDE + 2 * MARGIN) * FINE) + 0.5) / FINE - MARGIN
"""From the sensor's edge."""
BARS_PX = 1.5, 1.0, 0.8, 0.67, 0.3


def _corner_px(number):
    return 22.3 + 11.2 * number, 38.6 + 0.3 * number


@cache
def chart():
    """Three dark bars each way, of each width."""

    def bar(start, length):
        return (np.minimum(AXIS_PX - start, start + length - AXIS_PX) * FINE + 0.5).clip(0, 1)

    amplitude = np.ones((len(AXIS_PX),) * 2)
    for number, width in enumerate(BARS_PX):
        y, x = _corner_px(number)
        for at in width * np.arange(0, 5, 2):
            amplitude -= 0.8 * np.outer(bar(y, 5 * width), bar(x + at, width))
            amplitude -= 0.8 * np.outer(bar(y + at, width), bar(x + 7 * width, 5 * width))
    return amplitude


def finest_bars_px(result):
    """They and all wider ones keep a quarter of their contrast, where the result places them."""
    step_px, finest = (result.pitch_um or PITCH_UM) / PITCH_UM, np.inf
    first_px = 0.5 + result.origin_um[0] / PITCH_UM
    for number, width in enumerate(BARS_PX):
        y, x = _corner_px(number)
        across, along = np.meshgrid(np.arange(0.5, 5) * width, np.arange(1.5, 4) * width)
        for places in ((y + along, x + across), (y + across, x + 7 * width + along)):
            at = (np.array(places) - first_px) / step_px
            profile = ndimage.map_coordinates(result.amplitude, at).mean(0)
            if profile[1::2].min() - profile[::2].max() < 0.2:
                return finest
        finest = width
    return finest


@cache
def cells(width_px=11, peak=1.5):
    """The phase of clear domes."""
    rng, phase = np.random.default_rng(3), 0
    for row, column in np.ndindex(4, 4):
        y, x = 12 + 24 * np.array([row, column]) + rng.uniform(-5, 5, 2)
        squared = ((AXIS_PX[:, None] - y) ** 2 + (AXIS_PX - x) ** 2) / (width_px / 2) ** 2
        phase = phase + rng.uniform(0.6, 1) * peak * (1 - squared).clip(0) ** 1.5
    return phase


def light_of(field, distance_um, shift_px=(0, 0), wavelength_um=WAVELENGTH_UM):
    shift = FINE * np.array(shift_px)
    return abs(propagate(field, distance_um, wavelength_um, PITCH_UM / FINE, shift)) ** 2


def on_pixels(picture, upsample=1, active=np.s_[:]):
    """`active` is the points of each pixel that sense light."""
    inner, side, fine = slice(MARGIN * FINE, -MARGIN * FINE), SIDE * upsample, FINE // upsample
    return picture[inner, inner].reshape(side, fine, side, fine)[:, active, :, active].mean((1, 3))


def counted(lights, distances_um, optics=OPTICS, **more):
    rng = np.random.default_rng(0)
    frames = [rng.poisson(5000 * light).astype(np.float32) for light in lights]
    return Holograms(frames, list(distances_um), optics, **more)


def path_errors(result, phase):
    """The phase's integral over the true one, and its relative root-mean-square error."""
    upsample = result.shape[0] // SIDE
    inner = (slice(12 * upsample, -12 * upsample),) * 2
    found, truth = result.phase[inner], on_pixels(phase, upsample)[inner]
    found = found - np.median(found[truth == 0])
    error = np.linalg.norm(found - truth) / np.linalg.norm(truth)
    return found[truth > 0].sum() / truth.sum(), error
