"""Samples of known optical path, and a camera for them that shares no code with the product."""

from functools import cache

import numpy as np
from scipy import ndimage

from tests.optics_reference import propagate
from unlensed.reconstruction import Holograms, Optics
from unlensed.reconstruction.phase import optical_path_nm

SIDE, MARGIN, FINE, EDGE = 256, 64, 2, 28
PITCH_UM, WAVELENGTH_UM, DISTANCE_UM = 1.55, 0.59, 750
SIX = (0, 10, 20, 30, 40, 50)
CLEAR_COUNTS = 900
AXIS_UM = (np.arange((SIDE + 2 * MARGIN) * FINE) - (MARGIN + SIDE / 2) * FINE) * PITCH_UM / FINE


def _blob(y, x, width, power, rng):
    """An oval dome of height 1."""
    turn, oval = rng.uniform(0, np.pi), rng.uniform(0.85, 1.15)
    down, across = AXIS_UM[:, None] - y, AXIS_UM - x
    near = np.ix_(abs(down[:, 0]) < width, abs(across) < width)
    turned = (across[near[1]] + 1j * down[near[0], 0]) * np.exp(1j * turn) / (width / 2)
    dome = np.zeros((len(AXIS_UM),) * 2)
    dome[near] = (1 - (turned.real * oval) ** 2 - (turned.imag / oval) ** 2).clip(0) ** power
    return dome


def _lattice(spacing, jitter, rng):
    places = np.arange(AXIS_UM[0], AXIS_UM[-1], spacing) + spacing / 3
    return [np.array([y, x]) + rng.uniform(-jitter, jitter, 2) for y in places for x in places]


def objects(spacing, jitter, widths, peaks, power=1.3, seed=0):
    """Each one's phase."""
    rng = np.random.default_rng(seed)
    grain = ndimage.gaussian_filter(rng.standard_normal((len(AXIS_UM),) * 2), 1.5)
    grain = 1 + 0.05 * (power > 1) * grain / grain.std()
    for y, x in _lattice(spacing, jitter, rng):
        yield rng.uniform(*peaks) * _blob(y, x, rng.uniform(*widths), power, rng) * grain


def cells():
    return objects(75, 15, (22, 42), (1, 2.4))


def lone(width, peak, power=1.3):
    return peak * _blob(9, -14, width, power, np.random.default_rng(0))


@cache
def specimen(kind):
    """The absorbance and the phase."""
    rng = np.random.default_rng(1)
    if kind == "stained":
        parts = [
            (each * rng.uniform(0.05, 0.6), each) for each in objects(75, 15, (22, 42), (0.6, 1.4))
        ]
        return tuple(map(sum, zip(*parts, strict=True)))
    if kind == "steps":
        phase = np.zeros((len(AXIS_UM),) * 2)
        for y, x in _lattice(110, 15, rng):
            down, across = rng.uniform(5, 32, 2)
            phase += 0.8 * np.outer(abs(AXIS_UM - y) < down, abs(AXIS_UM - x) < across)
        return 0, phase
    return 0, {
        "cells": lambda: sum(cells()),
        "touching": lambda: sum(objects(33, 7, (26, 42), (0.8, 1.5))),
        "thick": lambda: sum(objects(75, 15, (20, 30), (3, 6.5))),
        "wide": lambda: sum(objects(170, 20, (65, 105), (1.5, 3))),
        "lone": lambda: lone(50, 1),
        "beads": lambda: sum(objects(60, 18, (10, 10), (2.6, 2.6), 0.5)),
        "steep beads": lambda: sum(objects(90, 25, (10, 10), (9, 9), 0.5)),
        "lens": lambda: lone(280, 4, 2.5),
    }[kind]()


def on_sensor(fine):
    whole = len(fine) // FINE
    return fine.reshape(whole, FINE, whole, FINE).mean((1, 3))[MARGIN:-MARGIN, MARGIN:-MARGIN]


def light_of(absorbance, phase, distance_um, shift_px=(0, 0)):
    field = np.exp(-absorbance + 1j * phase)
    wave = propagate(field, distance_um, WAVELENGTH_UM, PITCH_UM / FINE, shift_px)
    return on_sensor(abs(wave) ** 2)


def counted(lights, heights=SIX, seed=0, **more):
    """With shot noise at four electrons a count."""
    rng = np.random.default_rng(seed)
    frames = [rng.poisson(4 * CLEAR_COUNTS * light).astype(np.uint16) // 4 for light in lights]
    optics = Optics(wavelength_um=WAVELENGTH_UM, pitch_um=PITCH_UM)
    return Holograms(frames, [DISTANCE_UM + height for height in heights], optics, **more)


@cache
def lights(kind, heights=SIX):
    """The sample drifts by a fraction of a pixel."""
    shifts = np.random.default_rng(2).normal(0, 0.5, (len(heights), 2)) * np.sign(heights)[:, None]
    places = zip(heights, shifts, strict=True)
    return np.array([light_of(*specimen(kind), DISTANCE_UM + z, shift) for z, shift in places])


def stack(kind, heights=SIX):
    return counted(lights(kind, heights), heights)


def path_errors(result, kind):
    """The optical path's integral over the true one, and its relative root-mean-square error."""
    inner = np.s_[EDGE:-EDGE, EDGE:-EDGE]
    found = optical_path_nm(result.phase, WAVELENGTH_UM)[inner]
    truth = on_sensor(specimen(kind)[1])[inner] * WAVELENGTH_UM * 1000 / (2 * np.pi)
    return found[truth > 0].sum() / truth.sum(), np.linalg.norm(found - truth) / np.linalg.norm(
        truth
    )
