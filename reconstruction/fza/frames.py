"""Raw frames made ready: checked, binned and on the device."""

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.compute import upload
from unlensed.reconstruction.defects import saturated_share
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.pixels import demosaiced

_MOST_SATURATED, _NOTABLY_SATURATED = 0.01, 0.0002
_SAMPLED_VALUES = 60_000
_MAD_PER_SIGMA = 0.6745


def binned_frames(shadows: Shadows, device: torch.device) -> tuple[Tensor, list[str]]:
    """(phase, colour, y, x) above the black level, and any advice."""
    frames, advice = [], []
    for index, raw in enumerate(shadows.frames):
        if (share := saturated_share(raw)) > _MOST_SATURATED:
            raise ValueError(
                f"{share:.0%} of frame {index + 1} is saturated, and every pixel bears on the "
                "whole picture; lower the exposure"
            )
        if share > _NOTABLY_SATURATED:
            advice.append(f"{share:.2%} of frame {index + 1} is saturated; lower the exposure.")
        frames.append(binned(shadows, raw, index, device))
    whole = torch.stack(frames).sub_(shadows.black_level)
    extremes = torch.stack([whole.amin((2, 3)), whole.amax((2, 3))], 1).cpu().numpy()
    for number, (least, most) in enumerate(extremes, 1):
        if not np.isfinite([least, most]).all():
            raise ValueError(f"frame {number} holds NaN or infinity")
        if most.max() <= 0 or (least == most).all():
            raise ValueError(f"frame {number} is blank, or no brighter than the black level")
    return whole, advice


def binned(shadows: Shadows, image: np.ndarray, index: int, device: torch.device) -> Tensor:
    """(colour, y, x) as float32, from the middle of a frame or PSF of phase `index`."""
    if shadows.bayers and image.ndim == 2:
        image = demosaiced(image, shadows.bayers[index])
    side = shadows.bin
    height, width = (n // side for n in image.shape[:2])
    top, left = (n % side // 2 for n in image.shape[:2])
    pixels = upload(np.atleast_3d(image), device)
    pixels = pixels[top : top + height * side, left : left + width * side].float()
    rows = pixels.unflatten(0, (height, side)).sum(1)
    # A product sums the columns several times faster than pooling does on a CPU.
    means = torch.eye(rows.shape[2], device=device).repeat(side, 1) / side**2
    return torch.mm(means.T, rows.reshape(height * width, -1).T).view(-1, height, width)


def white_noise(frames: Tensor) -> float:
    """Its spread, from the finest chequered pattern, which holds the least of the shadow."""
    rows = frames[..., : max(_SAMPLED_VALUES // frames[..., 0, :].numel(), 8), :]
    return float(rows.diff(2, -1).diff(2, -2).abs().median()) / (6 * _MAD_PER_SIGMA)
