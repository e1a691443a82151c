"""Each object's own focus, from one transform of its surroundings.

In focus, an object of one material changes amplitude and phase in one proportion everywhere, so
χ = ln U lies on a line in the complex plane, and |∫(∇χ)²| reaches ∫|∇χ|². That holds for clear,
dark and stained objects alike, and not at the bright focus behind a cell. With X the spectrum of
χ, the integral at any depth is a sum of X(f) X(−f), so no plane need be computed.

Dark objects, and those too small to be resolved, lie better on a line as U − 1. That is tried where
ln U is unclear, or puts the focus far away.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from unlensed.reconstruction.analysis.levelling import faded
from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.compute import upload
from unlensed.reconstruction.holography.propagation import frequencies, turns_per_um

CLEAR, SURE = 0.9, 0.97
"""The clarities from which a focus is likely, and beyond doubt."""
_Form = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
_EXTRAS = 2  # the columns of `_scores` that follow the depths
_FADE_PX, _LEAST_SIDE_PX = 8, 32
_LEAST_BOX_PX = 16  # without its rings, a dark speck out of focus looks like a clear one in focus
_GROWTH = 0.12  # of the step between depths, with their distance from the picture's plane
_BATCH_PIXELS, _GPU_BATCH_PIXELS = 300_000, 30_000_000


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


def own_focus(
    image: SampleImage, boxes: np.ndarray, span_um: tuple[float, float], device: torch.device
) -> OwnFocus:
    """Of the objects in these boxes of a levelled image, between these offsets."""
    offsets_um = _offsets_um(image, span_um)
    curves = _curves(image, boxes, offsets_um, _logarithm, device)
    first = _peaks(offsets_um, curves)
    doubted = np.flatnonzero((first.clarity < SURE) | (abs(first.offsets_um) > image.near_um))
    others = _curves(image, boxes[doubted], offsets_um, _scattered, device)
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
    image: SampleImage, boxes: np.ndarray, offsets_um: np.ndarray, form: _Form, device: torch.device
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
    for side in np.unique(sides):
        chosen = np.flatnonzero(sides == side)
        shape = min(int(side), phase.shape[0]), min(int(side), phase.shape[1])
        kernels = _kernels(image, shape, stride, offsets_um, device)
        pixels = _BATCH_PIXELS if device.type == "cpu" else _GPU_BATCH_PIXELS
        parts = np.array_split(chosen, min(math.ceil(len(chosen) * side**2 / pixels), len(chosen)))
        scores = [
            _scores(upload(_patches(amplitude, phase, boxes[part], shape, form), device), *kernels)
            for part in parts
        ]
        curves[chosen] = torch.cat(scores).cpu().numpy()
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
    image: SampleImage,
    shape: tuple[int, int],
    stride: int,
    offsets_um: np.ndarray,
    device: torch.device,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The weight of each frequency of a half spectrum, and that times its turn at each depth."""
    down, across = frequencies(shape, image.optics.binned(stride), device)
    across = across[: shape[1] // 2 + 1]
    squared = down[:, None] ** 2 + across**2
    blurs = squared * (2 * math.pi * image.blur_px * image.optics.pitch_um) ** 2
    weights = (blurs * torch.exp(-blurs) * (1 + (across > 0))).flatten().float()
    turns = turns_per_um(squared, image.optics).flatten()[:, None] * upload(offsets_um, device)
    angles = (2 * turns).frac_().float() * (-2 * math.pi)
    return weights, torch.complex(angles.cos(), angles.sin()) * weights[:, None]


def _scores(patches: torch.Tensor, weights: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    """|∫(∇χ)²| of each patch at each depth, then its ∫|∇χ|², and last its glow."""
    light, delay = fft.half_forward(patches).flatten(2)
    dimming, delaying = (
        each.real.square().addcmul_(each.imag, each.imag) for each in (light, delay)
    )
    mixed = (light.real * delay.real).addcmul_(light.imag, delay.imag).mul_(2)
    sums = torch.complex(dimming - delaying, mixed) @ kernel
    powers = dimming.add_(delaying)
    glow = patches[0].relu().square_().sum((1, 2)) / (2 * powers.sum(1) - powers[:, 0] + 1e-12)
    return torch.cat([sums.abs(), torch.stack([powers @ weights, glow], 1)], 1)


def _peaks(offsets_um: np.ndarray, scores: np.ndarray) -> OwnFocus:
    curves, (energies, glow) = scores[:, :-_EXTRAS], scores[:, -_EXTRAS:].T
    best = curves.argmax(1).clip(1, len(offsets_um) - 2)
    before, top, after = (curves[np.arange(len(curves)), best + step] for step in (-1, 0, 1))
    between = ((after - before) / (2 * (2 * top - before - after)).clip(1e-12)).clip(-1, 1)
    found_um = np.interp(best + between, np.arange(len(offsets_um)), offsets_um)
    as_it_is = curves[:, abs(offsets_um).argmin()]
    return OwnFocus(
        found_um, top / as_it_is.clip(1e-12), top / energies.clip(1e-12), energies, glow
    )
