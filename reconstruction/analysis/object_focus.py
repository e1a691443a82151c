"""Each object's own focus, from one transform of its surroundings.

In focus, an object of one material changes amplitude and phase in one proportion everywhere, so
χ = ln U lies on a line in the complex plane, and |∫(∇χ)²| reaches ∫|∇χ|². That holds for clear,
dark and stained objects alike, and not at the bright focus behind a cell. With X the spectrum of
χ, the integral at any depth is a sum of X(f) X(−f), so no plane need be computed.

Dark objects, and those too small to be resolved, lie better on a line as U − 1. That is tried where
ln U is unclear, or puts the focus far away.

The patches are cut on the CPU, and transforming them there takes far less time than loading torch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import fft  # SciPy's takes longer to import than it saves on 5,000 cells
from numpy.lib.stride_tricks import sliding_window_view

from unlensed.reconstruction.analysis.levelling import faded
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.threads import for_each
from unlensed.reconstruction.core.parabola import vertex_steps

CLEAR, SURE = 0.9, 0.97
"""The clarities from which a focus is likely, and beyond doubt."""
_Form = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
_EXTRAS = 2  # the columns of `_scores` that follow the depths
_FADE_PX, _LEAST_SIDE_PX = 8, 32
_LEAST_BOX_PX = 16  # without its rings, a dark speck out of focus looks like a clear one in focus
_GROWTH = 0.12  # of the step between depths, with their distance from the picture's plane
_BATCH_PIXELS = 150_000  # to stay in the cache


@dataclass(frozen=True)
class OwnFocus:
    offsets_um: np.ndarray
    """From the picture's plane; positive is further from the sensor."""
    gains: np.ndarray
    """How many times better each is focused there."""
    clarity: np.ndarray
    """How well, from 0 to 1."""
    strengths: np.ndarray
    """The energy of its edges."""
    glow: np.ndarray
    """The share of its contrast that is brighter than the background, as none is in focus."""


def own_focus(image: SampleImage, boxes: np.ndarray, span_um: tuple[float, float]) -> OwnFocus:
    """Of the objects in these boxes of a levelled image, between these offsets."""
    offsets_um = _offsets_um(image, span_um)
    curves = _curves(image, boxes, offsets_um, _logarithm)
    first = _peaks(offsets_um, curves)
    doubted = np.flatnonzero((first.clarity < SURE) | (abs(first.offsets_um) > image.near_um))
    others = _curves(image, boxes[doubted], offsets_um, _scattered)
    second = _peaks(offsets_um, others)
    nearer = abs(second.offsets_um) < abs(first.offsets_um[doubted])
    better = (second.clarity > first.clarity[doubted]) & (nearer | (second.clarity >= CLEAR))
    curves[doubted[better]] = others[better]
    return _peaks(offsets_um, curves)


def _logarithm(light: np.ndarray, delay: np.ndarray) -> list[np.ndarray]:
    """Near to ln U where that is finite."""
    return [(light - 1) / np.maximum((light + 1) / 2, 1), faded(delay, light)]


def _scattered(light: np.ndarray, delay: np.ndarray) -> list[np.ndarray]:
    """U − 1."""
    return [light * np.cos(delay) - 1, light * np.sin(delay)]


def _curves(
    image: SampleImage, boxes: np.ndarray, offsets_um: np.ndarray, form: _Form
) -> np.ndarray:
    """The `_scores` of each box, from patches of a few sizes."""
    stride = max(int(image.blur_px), 1)
    amplitude, phase = image.amplitude[::stride, ::stride], image.phase[::stride, ::stride]
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2 / stride
    halves = np.maximum((boxes[:, 2:] - boxes[:, :2]) / stride, _LEAST_BOX_PX) / 2
    boxes = np.hstack([middles - halves, middles + halves])
    needed = (boxes[:, 2:] - boxes[:, :2]).max(1) + 2 * _FADE_PX
    doublings = np.log2(np.maximum(needed / _LEAST_SIDE_PX, 1))
    sides = (
        _LEAST_SIDE_PX
        * 2 ** doublings.astype(int)
        * (1 + np.ceil(2 * (2 ** (doublings % 1) - 1)) / 2)
    )
    curves = np.zeros((len(boxes), len(offsets_um) + _EXTRAS), np.float32)

    def score(batch: tuple[np.ndarray, tuple[int, int], tuple[np.ndarray, np.ndarray]]) -> None:
        part, shape, kernels = batch
        curves[part] = _scores(_patches(amplitude, phase, boxes[part], shape, form), *kernels)

    for side in np.unique(sides):
        chosen = np.flatnonzero(sides == side)
        shape = min(int(side), phase.shape[0]), min(int(side), phase.shape[1])
        kernels = _kernels(image, shape, stride, offsets_um)
        step = max(int(_BATCH_PIXELS / side**2), 1)
        for_each(
            score, [(chosen[at : at + step], shape, kernels) for at in range(0, len(chosen), step)]
        )
    return curves


def _offsets_um(image: SampleImage, span_um: tuple[float, float]) -> np.ndarray:
    """Close together about 0, where a sharp object needs that. There are at least three."""
    scale_um = image.depth_of_field_um / 2 / _GROWTH
    first, last = (math.asinh(end / scale_um) / _GROWTH for end in span_um)
    steps = np.arange(min(math.floor(first), -1), max(math.ceil(last), 1) + 1)
    return np.asarray(scale_um * np.sinh(_GROWTH * steps))


def _patches(
    amplitude: np.ndarray, phase: np.ndarray, boxes: np.ndarray, shape: tuple[int, int], form: _Form
) -> np.ndarray:
    """The real and imaginary parts of χ, as (part, object, y, x), fading away from each box."""
    corners = ((boxes[:, :2] + boxes[:, 2:] - shape) / 2).astype(int)
    corners = corners.clip(0, np.subtract(phase.shape, shape))
    light, delay = (sliding_window_view(each, shape)[*corners.T] for each in (amplitude, phase))
    fades = []
    for axis, side in enumerate(shape):
        places = corners[:, axis, None] + np.arange(side) + 0.5
        beyond = np.maximum(boxes[:, axis, None] - places, places - boxes[:, axis + 2, None])
        fades.append(np.cos(np.pi / 2 * (beyond / _FADE_PX).clip(0, 1), dtype=np.float32) ** 2)
    patches = np.stack(form(light, delay))
    patches *= fades[0][:, :, None] * fades[1][:, None]
    return patches


def _kernels(
    image: SampleImage, shape: tuple[int, int], stride: int, offsets_um: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each frequency of a half spectrum, and that times its turn at each depth."""
    pitch_um, wavenumber = image.optics.pitch_um, 1 / image.optics.medium_wavelength_um
    across = fft.rfftfreq(shape[1], stride * pitch_um)
    squared = fft.fftfreq(shape[0], stride * pitch_um)[:, None] ** 2 + across**2
    blurs = squared * (2 * math.pi * image.blur_px * pitch_um) ** 2
    weights = (blurs * np.exp(-blurs) * (1 + (across > 0))).astype(np.float32).reshape(-1, 1)
    turns = (np.sqrt((wavenumber**2 - squared).clip(0)) - wavenumber).reshape(-1, 1) * offsets_um
    angles = (2 * turns % 1).astype(np.float32) * np.float32(-2 * math.pi)
    return weights, (np.cos(angles) + 1j * np.sin(angles)) * weights


def _scores(patches: np.ndarray, weights: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """|∫(∇χ)²| of each patch at each depth, then its ∫|∇χ|², and last its glow."""
    light, delay = fft.rfft2(patches, norm="ortho").reshape(*patches.shape[:2], -1)
    dimming, delaying = (each.real**2 + each.imag**2 for each in (light, delay))
    products = np.empty_like(light)
    products.real = dimming - delaying
    products.imag = 2 * (light.real * delay.real + light.imag * delay.imag)
    powers, bright = dimming + delaying, patches[0].clip(0)
    glow = np.einsum("nyx,nyx->n", bright, bright) / (2 * powers.sum(1) - powers[:, 0] + 1e-12)
    return np.column_stack([abs(products @ kernel), powers @ weights, glow])


def _peaks(offsets_um: np.ndarray, scores: np.ndarray) -> OwnFocus:
    curves, (energies, glow) = scores[:, :-_EXTRAS], scores[:, -_EXTRAS:].T
    best = curves.argmax(1).clip(1, len(offsets_um) - 2)
    before, top, after = (curves[np.arange(len(curves)), best + step] for step in (-1, 0, 1))
    between = vertex_steps(before, top, after)
    found_um = np.interp(best + between, np.arange(len(offsets_um)), offsets_um)
    as_it_is = curves[:, abs(offsets_um).argmin()]
    return OwnFocus(
        found_um, top / as_it_is.clip(1e-12), top / energies.clip(1e-12), energies, glow
    )
