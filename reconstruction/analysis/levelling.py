"""Amplitude and phase over those of the clear background, which need not be even."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from unlensed.reconstruction.analysis.sample_image import SampleImage
from unlensed.reconstruction.analysis.threads import for_each
from unlensed.reconstruction.analysis.unwrapping import unwrapped
from unlensed.reconstruction.phase import remove_tilt

_MOST_SAMPLES, _FIRST_FIT_SAMPLES = 500_000, 4_000
_CELL_BLURS = 32  # the background is smooth over some three cells of this many blurs
_ROUNDS, _FIRST_TOLERANCE, _LEAST_TOLERANCE = 5, 0.12, 0.03
_NO_PHASE, _FULL_PHASE = 0.15, 0.5  # amplitudes
_DARKNESS_RAD = 1.5  # the contrast of an opaque object
_BLOCK_PIXELS = 200_000


@dataclass(frozen=True)
class Levelled:
    amplitude: np.ndarray
    """1 on the background."""
    phase: np.ndarray
    """Unwrapped, and 0 on the background."""
    contrast: np.ndarray
    """How far each pixel is from the background in either, lightly smoothed, in radians."""
    blur_px: float
    """Of `contrast`."""
    floor: float
    noise: float
    """The median and the spread of the background's contrast."""


def levelled(image: SampleImage) -> Levelled:
    phase = unwrapped(image.phase, image.amplitude)
    stride = max(math.ceil(math.sqrt(phase.size / _MOST_SAMPLES)), round(image.blur_px), 1)
    samples = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    cell = max(_CELL_BLURS * image.blur_px / stride, 2)
    flat = remove_tilt(phase[samples], _FIRST_FIT_SAMPLES)
    down, across = _ramps(phase[samples] - flat, stride, image.shape)
    surfaces, clear = _background(image.amplitude[samples], flat, cell)
    light, level = (cv2.resize(each, image.shape[::-1]) for each in surfaces)
    contrast, step = np.empty_like(level), max(_BLOCK_PIXELS // image.shape[1], 1)

    def level_rows(rows: slice) -> None:
        amplitude = np.divide(image.amplitude[rows], light[rows], out=light[rows])
        delay = np.subtract(phase[rows] - across, level[rows] + down[rows, None], out=level[rows])
        delay = faded(delay, amplitude)
        darkness = (1 - amplitude).clip(0) * _DARKNESS_RAD
        np.sqrt(delay * delay + darkness * darkness, out=contrast[rows])

    for_each(level_rows, [slice(at, at + step) for at in range(0, len(phase), step)])
    smoothing_px = max(0.5, image.blur_px / 2)
    side = 2 * math.ceil(2 * smoothing_px) + 1
    cv2.GaussianBlur(contrast, (side, side), smoothing_px, dst=contrast)
    floor, high = np.quantile(contrast[samples][clear], [0.5, 0.84]) if clear.any() else (0, 0)
    blur_px = math.hypot(image.blur_px, smoothing_px)
    return Levelled(light, level, contrast, blur_px, float(floor), float(high - floor))


def faded(phase: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
    """The phase, going to 0 where there is too little light to have one."""
    return np.asarray(phase * ((amplitude - _NO_PHASE) / (_FULL_PHASE - _NO_PHASE)).clip(0, 1))


def _ramps(plane: np.ndarray, stride: int, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """A plane that is known on every so many pixels, as a part for each row and each column."""
    down, across = (
        (np.arange(side) - stride // 2) * (line[-1] - line[0]) / max(len(line) - 1, 1) / stride
        for side, line in zip(shape, (plane[:, 0], plane[0]), strict=True)
    )
    return (plane[0, 0] + down).astype(np.float32), across.astype(np.float32)


def _background(
    amplitude: np.ndarray, phase: np.ndarray, cell: float
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Its amplitude and phase on a coarse grid, and the pixels that they were taken from.

    From a phase of 0, it follows the pixels that are near it and away from objects.
    """
    size = phase.shape[::-1]
    cells = max(round(size[0] / cell), 1), max(round(size[1] / cell), 1)
    usual = max(float(np.quantile(amplitude[::3, ::3], 0.7)), 1e-9)
    level, light = np.zeros_like(phase), np.full_like(phase, usual)
    tolerance = _FIRST_TOLERANCE
    for _ in range(_ROUNDS):
        delay, brightness = phase - level, amplitude / light - 1
        if delay[::3, ::3].clip(-1, 1).mean() < 0:  # objects of a lower index than their medium
            delay = -delay
        # Pixels on the side away from the objects are more likely background than not.
        clear = (abs(delay + tolerance) < 2 * tolerance) & (abs(brightness) < 2 * tolerance + 0.1)
        far_from_objects = cv2.erode(clear.view(np.uint8), np.ones((5, 5), np.uint8))
        weights = (0.05 * clear + far_from_objects).astype(np.float32)
        surfaces = _smooth(amplitude, weights, cells, usual), _smooth(phase, weights, cells, 0)
        light, level = (cv2.resize(each, size) for each in surfaces)
        if len(below := delay[::2, ::2][(clear & (delay < 0))[::2, ::2]]):
            tolerance = max(-4 * float(np.median(below)), _LEAST_TOLERANCE, 0.6 * tolerance)
    return surfaces, far_from_objects > 0 if far_from_objects.any() else clear


def _smooth(
    values: np.ndarray, weights: np.ndarray, cells: tuple[int, int], default: float
) -> np.ndarray:
    """A weighted local mean, from further away where there is little weight nearby."""
    total, weight = (
        cv2.resize(each, cells, interpolation=cv2.INTER_AREA)
        for each in (values * weights, weights)
    )
    if not weight.any():
        return np.full_like(total, default)
    mean = np.full_like(total, total.sum() / weight.sum())
    for reach in (9, 3, 1):
        near, share = (
            cv2.GaussianBlur(each, (0, 0), reach) for each in (total - mean * weight, weight)
        )
        mean += near / (share + 0.02 * weight.mean())
    return mean
