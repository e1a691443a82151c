"""From raw counts to relative intensity."""

import math

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.compute import upload, zeros
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.pixels import one_channel

_UNLIT = 0.02


class Correction:
    """(I − dark) / (background − dark), scaled to a mean of 1."""

    def __init__(self, holograms: Holograms, device: torch.device) -> None:
        self._holograms, self._device = holograms, device
        self._dark = None if holograms.dark is None else self.counts(holograms.dark)
        level = holograms.black_level if self._dark is None else float(self._dark.mean())
        self._floor = _UNLIT * abs(level)
        self._light: tuple[Tensor, Tensor] | None = None
        if (background := holograms.background) is not None:
            light = self.counts(background)
            self._above_dark_(light, background, "the background")
            self._light = light, light < _UNLIT

    def counts(self, pixels: np.ndarray) -> Tensor:
        """One channel of float32, from one upload."""
        image = zeros(self._holograms.shape, self._device)
        if pixels.ndim == 3:
            return torch.mean(upload(pixels, self._device).float(), 2, out=image)
        return image.copy_(upload(one_channel(pixels, self._holograms.bayer), self._device))

    def apply_(self, image: Tensor, index: int) -> float:
        """To the counts of this frame. Returns their mean above the dark."""
        mean = self._above_dark_(image, self._holograms.frames[index], f"frame {index + 1}")
        if self._light:
            light, unlit = self._light
            # Where no light falls there is nothing to divide but noise.
            image.div_(light).masked_fill_(unlit, 1)
            image /= image.mean()
        return mean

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


def first_intensity(holograms: Holograms, device: torch.device) -> Tensor:
    correction = Correction(holograms, device)
    correction.apply_(image := correction.counts(holograms.frames[0]), 0)
    return image
