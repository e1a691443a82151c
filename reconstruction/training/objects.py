"""Made-up samples: sparse and dense; absorbing, phase and mixed. Each repeats at its edges."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

OVERSAMPLING = 2


def log_uniform(rng: Generator, least: float, most: float) -> float:
    return math.exp(rng.uniform(math.log(least), math.log(most)))


def specimen(fine: int, rng: Generator) -> np.ndarray:
    """The absorbance and the phase, on a square of `fine` points."""
    shapes, shares = zip(*_SHAPES.items(), strict=True)
    exponent = np.zeros((2, fine, fine), np.float32)
    for layer in range(1 + (rng.random() < 0.3)):
        shape = shapes[rng.choice(len(shapes), p=shares)]
        exponent += _material(shape(fine, rng), shape, rng) * (rng.uniform(0.1, 1) if layer else 1)
    return exponent


def section(fine: int, rng: Generator) -> np.ndarray:
    """The same for a slice of tissue, which is mostly stained."""
    return _material(_tissue(fine, rng), _tissue, rng)


def transmittance(exponent: np.ndarray) -> np.ndarray:
    absorbance, phase = exponent
    return np.asarray(np.exp(-absorbance) * (np.cos(phase) + 1j * np.sin(phase)), np.complex64)


def texture(side: int, grain_px: float, rng: Generator) -> np.ndarray:
    """Smooth noise with a spread of 1."""
    knots = max(round(side / grain_px), 2)
    noise = np.pad(rng.standard_normal((knots, knots), np.float32), 2, "wrap")
    scale = side / knots
    matrix = np.array([[scale, 0, -2 * scale], [0, scale, -2 * scale]])
    return cv2.warpAffine(noise, matrix, (side, side), flags=cv2.INTER_CUBIC) * np.float32(1.15)


def dust(side: int, rng: Generator) -> np.ndarray:
    """The absorbance of a few dark specks."""
    canvas = np.zeros((side, side), np.uint8)
    for x, y in rng.integers(0, side, (math.ceil(side**2 * log_uniform(rng, 1e-5, 2e-4)), 2)):
        cv2.circle(canvas, (int(x), int(y)), round(log_uniform(rng, 1, 7)), 255, -1, cv2.LINE_AA)
    return np.asarray(-np.log1p(canvas * np.float32(-rng.uniform(0.3, 0.97) / 255)))


def _material(thickness: np.ndarray, shape: object, rng: Generator) -> np.ndarray:
    """The absorbance and the phase."""
    kind = rng.choice(3, p=(0.15, 0.2, 0.65) if shape is _tissue else (0.3, 0.4, 0.3))
    phase = log_uniform(rng, 0.2, 4.0 if shape is _particles else 2.2)
    if kind == 0:
        absorbance = log_uniform(rng, 0.15, 4.0)
        phase = rng.normal(0, 0.1)
    elif kind == 1:
        absorbance = phase * rng.uniform(0, 0.1)
    else:
        absorbance = min(phase * log_uniform(rng, 0.15, 1.8), 2.0)
    phase *= -1 if rng.random() < 0.08 else 1
    # Stain and density go together, but not exactly.
    grain_px, side = log_uniform(rng, 4, 30), len(thickness)
    uneven = [np.exp(texture(side, grain_px, rng) * rng.uniform(0, 0.25)) for _ in range(2)]
    return np.stack([absorbance * thickness * uneven[0], phase * thickness * uneven[1]])


def _particles(side: int, rng: Generator, cover: float | None = None) -> np.ndarray:
    """Beads, dust and cells, alone and in clumps."""
    canvas = np.zeros((side, side), np.float32)
    typical = log_uniform(rng, 2.5, 30)
    cover = cover or log_uniform(rng, 0.008, 0.5)
    spread, oval = rng.choice((0.03, 0.2, 0.5)), rng.choice((0, 0, 0.15, 0.4))
    power, dimple = rng.choice((0.1, 0.5, 0.5, 1, 2)), rng.choice((0, 0, 0, 0, 0.6, -0.5))
    clumping, centre = rng.choice((0, 0.5)), rng.uniform(0, side, 2)
    for _ in range(min(math.ceil(cover * side**2 / (math.pi * typical**2)), 120)):
        radius = min(typical * rng.lognormal(0, spread), side / 5)
        turn = rng.uniform(0, 2 * math.pi)
        cosine = math.cos(turn)
        sine = math.sin(turn)
        stretch = 1 + min(abs(rng.normal(0, oval)), 1)
        beside = centre + 2 * radius * np.array([cosine, sine])
        centre = beside if rng.random() < clumping else rng.uniform(0, side, 2)
        reach = math.ceil(radius * stretch)
        rows, columns = (np.arange(int(at) - reach, int(at) + reach + 2) for at in centre)
        y, x = (rows[:, None] - centre[0]) / radius, (columns - centre[1]) / radius
        squared = ((y * cosine + x * sine) * stretch) ** 2 + (
            (x * cosine - y * sine) / stretch
        ) ** 2
        height = (1 - squared).clip(0) ** power * (1 - dimple * np.exp(-5 * squared))
        canvas[rows[:, None] % side, columns % side] += height * rng.lognormal(0, spread / 2)
    return canvas.clip(max=1.6)


def _tissue(side: int, rng: Generator) -> np.ndarray:
    """Textured sheets with gaps, holes and nuclei."""
    size_px = log_uniform(rng, 20, 120)
    outline = texture(side, size_px, rng) + rng.uniform(0.1, 0.5) * texture(side, size_px / 4, rng)
    sheet = ((outline + rng.uniform(-0.8, 1.6)) * log_uniform(rng, 2, 20)).clip(0, 1)
    grain_px = log_uniform(rng, 3, 16)
    grain = sum(texture(side, grain_px * 2**k, rng) * rng.uniform(0.03, 0.25) for k in range(3))
    if rng.random() < 0.5:
        grain += (0.6 - np.abs(texture(side, 3 * grain_px, rng))).clip(0) * rng.uniform(-0.7, 1)
    spots = (texture(side, log_uniform(rng, 8, 30), rng) * 3 - rng.uniform(2, 5)).clip(0, 1)
    return np.asarray(sheet * (0.8 + grain + spots * rng.uniform(-0.8, 0.6)).clip(0), np.float32)


def _markings(side: int, rng: Generator) -> np.ndarray:
    """Bars, plates and lettering, as on a chart; now and then a negative."""
    canvas = np.zeros((side, side), np.uint8)
    for _ in range(rng.integers(1, 12)):
        x, y = rng.integers(-side // 8, side, 2).tolist()
        kind = rng.random()
        width = round(log_uniform(rng, 2, 20))
        if kind < 0.5:
            for bar in range(3):
                canvas[max(y, 0) : max(y + 5 * width, 0)][
                    :, max(x + 2 * bar * width, 0) : max(x + (2 * bar + 1) * width, 0)
                ] = 255
        elif kind < 0.65:
            cv2.rectangle(canvas, (x, y), (x + 5 * width, y + rng.integers(4, 90)), 255, cv2.FILLED)
        else:  # a few joined strokes
            corners = (x, y) + rng.integers(0, 3, (5, 2)) * (2 * width + 4)
            cv2.polylines(canvas, [corners.astype(np.int32)], False, 255, max(width // 2, 1))
        canvas = np.ascontiguousarray(canvas.T)
    angle = rng.uniform(0, 90) if rng.random() < 0.6 else rng.normal(0, 1)
    matrix = cv2.getRotationMatrix2D((side / 2, side / 2), angle, 1)
    turned = cv2.warpAffine(canvas, matrix, (side, side), borderMode=cv2.BORDER_WRAP) / np.float32(
        255
    )
    return 1 - turned if rng.random() < 0.1 else turned


def _fibres(side: int, rng: Generator) -> np.ndarray:
    """Contours of smooth noise, broken into pieces."""
    size_px = log_uniform(rng, 30, 120)
    across = texture(side, size_px, rng) * (size_px / log_uniform(rng, 2, 16))
    pieces = (4 * (texture(side, size_px, rng) + rng.uniform(-1, 1))).clip(0, 1)
    return np.asarray(np.sqrt((1 - across**2).clip(0)) * pieces, np.float32)


def _clouds(side: int, rng: Generator) -> np.ndarray:
    """Noise of every size, with no edge or background to go by."""
    slope, finest_px = rng.uniform(0, 0.7), log_uniform(rng, 3, 12)
    cloud = sum(texture(side, finest_px * 2**k, rng) * 2 ** (k * slope) for k in range(4))
    return np.asarray((0.25 * cloud / np.std(cloud) + rng.uniform(-0.1, 0.5)).clip(0), np.float32)


_SHAPES: dict[Callable[[int, Generator], np.ndarray], float] = {
    _particles: 0.42,
    _tissue: 0.3,
    _markings: 0.15,
    _fibres: 0.07,
    _clouds: 0.06,
}
