"""Averaging squares of pixels. The window bins too, so torch is imported only where it is used."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:
    import torch


def binned(image: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each whole square of `factor` pixels, in the image's own type."""
    if factor == 1:
        return image
    height, width = (n // factor for n in image.shape[:2])
    whole = image[: height * factor, : width * factor]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def binned_on_device(image: np.ndarray, factor: int, device: torch.device) -> torch.Tensor:
    """The means of the whole squares in an image's middle, as float32 (colour, y, x).

    The image goes to the device in its own type, and is binned there.
    """
    import torch

    from unlensed.reconstruction.core.compute import upload

    height, width = (n // factor for n in image.shape[:2])
    top, left = (n % factor // 2 for n in image.shape[:2])
    whole = np.s_[top : top + height * factor, left : left + width * factor]
    if device.type == "cpu":  # NumPy converts as it sums, and so needs no copy of the image
        bands = np.atleast_3d(image)[whole].reshape(height, factor, width * factor, -1)
        rows = torch.from_numpy(bands.sum(1, np.float32))
    else:
        rows = upload(np.atleast_3d(image), device)[whole].float().unflatten(0, (height, -1)).sum(1)
    # A product sums the columns several times faster than pooling does on a CPU.
    means = torch.eye(rows.shape[2], device=device).repeat(factor, 1) / factor**2
    return torch.mm(means.T, rows.reshape(height * width, -1).T).view(-1, height, width)
