"""Point sources and tilted samples in NumPy, with no code of the product's and no rescaling."""

import numpy as np
from scipy import fft, ndimage

from tests.optics_reference import propagate


def _pixels_um(optics, shape):
    """Down and right of the source's axis."""
    axis_um = optics.axis_y_um, optics.axis_x_um
    y, x = (
        (np.arange(n) - (n - 1) / 2) * optics.pitch_um - at
        for n, at in zip(shape, axis_um, strict=True)
    )
    return y[:, None], x


def place_um(optics, shape, distance_um, row, column):
    """The point of the sample, from the axis, that casts its shadow on this pixel."""
    y, x = _pixels_um(optics, shape)
    return np.array([y[row, 0], x[column]]) * (1 - distance_um / optics.source_distance_um)


def _by_way_of(optics, shape, distance_um, point_um):
    """The wave that one point of the sample scatters, over the direct wave, at each pixel."""
    (y, x), source_um = _pixels_um(optics, shape), optics.source_distance_um
    there = np.hypot(source_um - distance_um, np.hypot(*point_um))
    onward = np.sqrt(distance_um**2 + (y - point_um[0]) ** 2 + (x - point_um[1]) ** 2)
    direct = np.sqrt(source_um**2 + y**2 + x**2)
    turns = (there + onward - direct) / optics.wavelength_um
    return turns, direct * distance_um / (there * onward**2), direct


def specks(optics, shape, distance_um, points_um, area_um2):
    """The hologram of opaque points, by Rayleigh and Sommerfeld's integral, over its background.

    Fringes too fine for the pixels fade out, as they would for specks of some size.
    """
    wave = np.ones(shape, complex)
    for point_um in points_um:
        turns, size, _ = _by_way_of(optics, shape, distance_um, point_um)
        kept = np.exp(-((np.hypot(*np.gradient(turns)) / 0.3) ** 6))
        wave += 1j * area_um2 / optics.wavelength_um * size * kept * np.exp(2j * np.pi * turns)
    return abs(wave) ** 2


def kirchhoff_helmholtz(optics, frame, distance_um, point_um):
    """The field at one point of the sample, less 1, by summing over the whole frame."""
    turns, size, direct = _by_way_of(optics, frame.shape, distance_um, point_um)
    weight = (
        size
        * (np.hypot(optics.source_distance_um - distance_um, np.hypot(*point_um)) / direct) ** 2
    )
    resolved = np.hypot(*np.gradient(turns)) < 0.5
    total = ((frame - 1) * weight * resolved * np.exp(-2j * np.pi * turns)).sum()
    return 1j * total * optics.pitch_um**2 / optics.wavelength_um


def under_source(sample, optics, side, distances_um, fine=2):
    """The light on a sensor of side² pixels, which has the middle of the sample's grid over it."""
    step_um, lights = optics.pitch_um / fine, []
    along = (np.arange(len(sample)) - (len(sample) - 1) / 2) * step_um
    y, x = along[:, None] - optics.axis_y_um, along - optics.axis_x_um
    fade = np.sin(np.pi / 2 * ((along[-1] - abs(along)) / (24 * step_um)).clip(max=1)) ** 2
    for distance_um in distances_um:
        stays_um = distances_um[0] if optics.moves == "sensor" else distance_um
        near_um = optics.source_distance_um - stays_um
        path_um = np.sqrt(near_um**2 + y**2 + x**2)
        lit = np.exp(2j * np.pi * path_um / optics.wavelength_um) / path_um * fade[:, None] * fade
        # Room for the cone to widen.
        room = 16 * round(len(sample) * max(distance_um / near_um - 0.3, 0) / 48)
        wave = propagate(np.pad(sample * lit, room), distance_um, optics.wavelength_um, step_um)
        light = abs(wave * (near_um + distance_um)) ** 2
        lights.append(on_pixels(light, side, fine))
    return lights


def tilted_wave(sample, slopes, distance_um, wavelength_um, step_um, layer_um=4.0):
    """The wave behind a sample whose distance grows by these slopes, down and right.

    Each strip of the sample scatters from its own distance, shared between the two nearest layers.
    """
    along = (np.arange(len(sample)) - (len(sample) - 1) / 2) * step_um
    layers = (slopes[0] * along[:, None] + slopes[1] * along) / layer_um
    f = fft.fftfreq(len(sample), step_um)
    turns = np.sqrt((wavelength_um**-2 - f[:, None] ** 2 - f**2).clip(0)) - 1 / wavelength_um
    step = np.exp(2j * np.pi * layer_um * turns).astype("c8")
    spectrum, lowest = np.zeros(sample.shape, "c8"), int(np.floor(layers.min()))
    for layer in range(int(np.ceil(layers.max())), lowest - 1, -1):
        part = (sample - 1) * (1 - abs(layers - layer)).clip(0)
        spectrum = spectrum * step + fft.fft2(part.astype("c8"))
    return 1 + propagate(
        fft.ifft2(spectrum), distance_um + lowest * layer_um, wavelength_um, step_um
    )


def shadow_of(picture, optics, side, distance_um, fine=2):
    """The picture as the source casts it on the sensor."""
    shrink = 1 - distance_um / optics.source_distance_um
    axis_um = np.array([optics.axis_y_um, optics.axis_x_um])
    axis = (len(picture) - 1) / 2 + axis_um * fine / optics.pitch_um
    return on_pixels(
        ndimage.affine_transform(picture, [shrink] * 2, axis * (1 - shrink)), side, fine
    )


def on_pixels(picture, side, fine):
    middle = slice(rim := (len(picture) - side * fine) // 2, -rim)
    return picture[middle, middle].reshape(side, fine, side, fine).mean((1, 3))
