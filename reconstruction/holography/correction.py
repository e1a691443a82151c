"""From raw counts to relative intensity."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from unlensed.reconstruction.compute import upload, zeros
from unlensed.reconstruction.holograms import Holograms, one_channel

_UNLIT = 0.02


def intensities(holograms: Holograms, device: torch.device) -> Iterator[tuple[torch.Tensor, float]]:
    """Each frame as (I − dark) / (background − dark) scaled to a mean of 1, and that mean."""

    def load(pixels: np.ndarray) -> torch.Tensor:
        return zeros(holograms.shape, device).copy_(
            upload(one_channel(pixels, holograms.bayer), device)
        )

    dark = None if holograms.dark is None else load(holograms.dark)
    floor = 0.0 if dark is None else _UNLIT * abs(float(dark.mean()))

    def above_dark(pixels: np.ndarray, name: str) -> tuple[torch.Tensor, float]:
        image = load(pixels) if dark is None else load(pixels).sub_(dark)
        if not math.isfinite(mean := float(image.mean())):
            raise ValueError(
                f"{name}{'' if dark is None else ' or the dark'} holds NaN or infinity"
            )
        if dark is None and pixels.dtype.kind != "u" and float(image.min()) < -abs(mean):
            raise ValueError(f"{name} has had its background subtracted; give the raw frame")
        if mean <= floor:
            raise ValueError(
                f"{name} is {'black' if dark is None else 'no brighter than the dark'}"
            )
        return image.div_(mean), mean

    unlit = light = None
    if holograms.background is not None:
        light, _ = above_dark(holograms.background, "the background")
        unlit = light < _UNLIT
    for number, frame in enumerate(holograms.frames, 1):
        image, mean = above_dark(frame, f"frame {number}")
        if light is not None and unlit is not None:
            # Where no light falls there is nothing to divide but noise.
            image.div_(light).masked_fill_(unlit, 1)
            image /= image.mean()
        yield image, mean
