"""Made-up living samples and phase targets: mostly clear, of any width, alone or crowded."""

import math

import numpy as np
from numpy.random import Generator

from unlensed.reconstruction.training.objects import log_uniform, texture


def culture(side: int, radius_px: float, rng: Generator, most: int = 250) -> np.ndarray:
    """The absorbance and the phase of objects of about this radius. It repeats at its edges."""
    exponent = np.zeros((2, side, side), np.float32)
    outline = rng.choice(("cell", "sphere", "plate"), p=(0.7, 0.15, 0.15))
    peak = log_uniform(rng, 0.3, 3.5) if rng.random() < 0.8 else rng.uniform(3, 9)
    peak = min(peak, 2.5) if outline == "plate" else min(peak, 0.9 * radius_px)
    peak *= -1 if rng.random() < 0.05 else 1
    stain = 0 if rng.random() < 0.6 else log_uniform(rng, 0.05, 1.0) * min(1, 1.5 / abs(peak))
    variety, ragged = rng.choice((0.05, 0.2, 0.35)), rng.uniform(0, 0.4) * (rng.random() < 0.8)
    power = 0.5 if outline == "sphere" else log_uniform(rng, 0.6, 2.2)
    nucleus, stain_variety = rng.uniform(-0.2, 0.45) * (rng.random() < 0.7), rng.random()
    grain = 1 + texture(side, log_uniform(rng, 2.5, 10), rng) * (
        rng.uniform(0, 0.12) * (outline == "cell" and rng.random() < 0.75)
    )
    for centre in _places(side, radius_px, most, rng):
        radius = min(radius_px * rng.lognormal(0, variety), side / 3.2)
        reach = math.ceil(1.5 * radius)
        rows, columns = (np.arange(int(at) - reach, int(at) + reach + 2) for at in centre)
        places = (columns - centre[1]) + 1j * (rows[:, None] - centre[0])
        turn = rng.uniform(0, 2 * math.pi) * (outline != "plate" or rng.random() < 0.5)
        places = (places * (np.exp(1j * turn) / radius)).astype(np.complex64)
        if outline == "plate":
            inside = np.minimum(1 - abs(places.real), rng.uniform(0.15, 1) - abs(places.imag))
            height = (inside * radius + 0.5).clip(0, 1)
        elif outline == "sphere":
            height = (1 - abs(places) ** 2).clip(0) ** power
        else:
            height = _cell(places, power, nucleus, ragged, rng)
        where = rows[:, None] % side, columns % side
        phase = height * grain[where] * (peak * rng.lognormal(0, variety))
        exponent[0][where] += abs(phase) * (stain * (1 + stain_variety * rng.uniform(-1, 1)))
        exponent[1][where] += phase
    return exponent


def _cell(
    places: np.ndarray, power: float, nucleus: float, ragged: float, rng: Generator
) -> np.ndarray:
    """A lobed dome of radius and height about 1."""
    angle = np.angle(places)
    edge = 1 + sum(
        rng.uniform(0, ragged / order) * np.cos(order * angle + rng.uniform(0, 2 * math.pi))
        for order in range(2, 7)
    )
    body = (1 - (abs(places) / edge) ** 2).clip(0) ** power
    from_nucleus = abs(places - complex(*rng.normal(0, 0.1, 2))) / rng.uniform(0.25, 0.5)
    bump = np.exp(-(np.minimum(from_nucleus, 4) ** rng.uniform(2, 6)))
    return np.asarray((1 - nucleus) * body + nucleus * bump * (4 * body).clip(max=1)).clip(0)


def _places(side: int, radius_px: float, most: int, rng: Generator) -> list[np.ndarray]:
    """Scattered with a least gap, which may let them overlap."""
    crowded = rng.random() < 0.35
    cover = rng.uniform(0.4, 1.0) if crowded else log_uniform(rng, 0.01, 0.35)
    gap = radius_px * (rng.uniform(1.1, 2.0) if crowded else rng.uniform(1.2, 4))
    count = min(math.ceil(cover * side**2 / (math.pi * radius_px**2)), most)
    tries = rng.uniform(0, side, (4 * count, 2))
    free, places = np.ones(len(tries), bool), list[np.ndarray]()
    while free.any() and len(places) < count:
        places.append(place := tries[free.argmax()])
        free &= np.hypot(*((tries - place + side / 2) % side - side / 2).T) > gap
    return places
