"""From raw counts to relative intensity."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core.compute import upload, zeros
from unlensed.reconstruction.core.defects import gain_pattern
from unlensed.reconstruction.holograms import Holograms

SAMPLE_IN_BACKGROUND = (
    "The background holds fringes that are not the light's own, so dividing by it changes the "
    "sample. Take it again with the sample out, or leave it out."
)
_UNLIT = 0.02
_DETAIL_BIN, _DETAIL_CELLS, _DETAIL_SIDE_PX = 4, 8, 1024
# Root-mean-square contrasts, set on simulated cells and dust, and on two real backgrounds.
_FAINT_FRINGES, _STRONG_FRINGES, _PRINTED_SHARE, _NOISE_MARGIN = 0.015, 0.06, 0.4, 1.5


class Correction:
    """(I − dark) / (background − dark), less any 2 × 2 pattern, scaled to a mean of 1."""

    def __init__(self, holograms: Holograms, device: torch.device) -> None:
        self._holograms, self._device = holograms, device
        self._dark = None if holograms.dark is None else self.counts(holograms.dark)
        level = holograms.black_level if self._dark is None else float(self._dark.mean())
        self._floor = _UNLIT * abs(level)
        self.gains: list[float] = []
        """Of each 2 × 2 pixels, as in the first frame that had such a pattern."""
        self._light: tuple[Tensor, Tensor] | None = None
        if (background := holograms.background) is not None:
            light = self.counts(background)
            self._above_dark_(light, background, "the background")
            self._light = light, light < _UNLIT

    def counts(self, pixels: np.ndarray) -> Tensor:
        """One channel of float32, from one upload."""
        image = zeros(self._holograms.shape, self._device)
        return image.copy_(upload(self._holograms.intensity(pixels), self._device))

    def apply_(self, image: Tensor, index: int) -> float:
        """To the counts of this frame. Returns their mean above the dark."""
        mean = self._above_dark_(image, self._holograms.frames[index], f"frame {index + 1}")
        if self._light:
            light, unlit = self._light
            # Where no light falls there is nothing to divide but noise.
            image.div_(light).masked_fill_(unlit, 1)
            image /= image.mean()
        # Frame by frame, as files that were cropped to line up start on different pixels.
        if (gains := gain_pattern(image)) is not None:
            self.gains = self.gains or [round(gain, 4) for gain in gains.flatten().tolist()]
            rows = gains.reciprocal().repeat(1, image.shape[1] // 2 + 1)[:, : image.shape[1]]
            image[::2] *= rows[0]
            image[1::2] *= rows[1]
        return mean

    def background_holds_sample(self, image: Tensor) -> bool:
        """Judged by a corrected frame, which a true background leaves with no trace of itself.

        One with the sample in it either cancels the frame's fringes or prints their negative.
        """
        if not self._light or min(image.shape) < _DETAIL_BIN * _DETAIL_CELLS:
            return False
        middle = tuple(
            slice(max(n - _DETAIL_SIDE_PX, 0) // 2, (n + _DETAIL_SIDE_PX) // 2) for n in image.shape
        )
        image = image[middle]
        frame, background = _detail(image), _detail(self._light[0][middle])
        own, left = (float(each.square().mean().sqrt()) for each in (background, frame))
        printed = -float((frame * background).mean()) / max(own, 1e-9)
        noise = float(image[:: max(len(image) // 64, 1)].diff().abs().median()) / _DETAIL_BIN
        cancelled = own > _STRONG_FRINGES and left < max(_NOISE_MARGIN * noise, own / 30)
        return cancelled or printed > max(_FAINT_FRINGES, _PRINTED_SHARE * own)

    def _above_dark_(self, image: Tensor, pixels: np.ndarray, name: str) -> float:
        has_dark, level = self._dark is not None, self._holograms.black_level
        if has_dark or level:
            image -= level if self._dark is None else self._dark
        if not math.isfinite(mean := float(image.mean())):
            raise ValueError(f"{name}{' or the dark' if has_dark else ''} holds NaN or infinity")
        if not has_dark and pixels.dtype.kind != "u" and float(image.min()) < -abs(mean):
            raise ValueError(f"{name} has had its background subtracted; give the raw frame")
        if mean <= self._floor:
            floor = "the dark" if has_dark else f"the black level, {level:g}"
            fault = f"no brighter than {floor}" if has_dark or level else "black"
            raise ValueError(f"{name} is {fault}")
        image *= 1 / mean
        return mean


def _detail(image: Tensor) -> Tensor:
    """The relative changes that are wider than the pixels' noise and finer than uneven light."""
    binned = functional.avg_pool2d(image[None], _DETAIL_BIN).clamp_(min=_UNLIT).log_()
    around = functional.avg_pool2d(binned, _DETAIL_CELLS - 1, 1, 3, count_include_pad=False)
    return binned - around


def first_intensity(holograms: Holograms, device: torch.device) -> Tensor:
    correction = Correction(holograms, device)
    correction.apply_(image := correction.counts(holograms.frames[0]), 0)
    return image
