"""Raw frames made ready: checked, binned and on the device."""

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core.binning import binned_on_device
from unlensed.reconstruction.core.pixels import demosaiced
from unlensed.reconstruction.core.saturation import saturated_share
from unlensed.reconstruction.fza.shadows import Shadows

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
        frames.append(binned_phase(shadows, raw, index, device))
    whole = torch.stack(frames).sub_(shadows.black_level)
    extremes = torch.stack([whole.amin((2, 3)), whole.amax((2, 3))], 1).cpu().numpy()
    for number, (least, most) in enumerate(extremes, 1):
        if not np.isfinite([least, most]).all():
            raise ValueError(f"frame {number} holds NaN or infinity")
        if most.max() <= 0 or (least == most).all():
            raise ValueError(f"frame {number} is blank, or no brighter than the black level")
    return whole, advice


def binned_phase(shadows: Shadows, image: np.ndarray, index: int, device: torch.device) -> Tensor:
    """A frame or PSF of phase `index`, in colour if it is a mosaic, binned to (colour, y, x)."""
    if shadows.bayers and image.ndim == 2:
        image = demosaiced(image, shadows.bayers[index])
    return binned_on_device(image, shadows.bin, device)


def white_noise(frames: Tensor) -> float:
    """Its spread, from the finest chequered pattern, which holds the least of the shadow."""
    rows = frames[..., : max(_SAMPLED_VALUES // frames[..., 0, :].numel(), 8), :]
    return float(rows.diff(2, -1).diff(2, -2).abs().median()) / (6 * _MAD_PER_SIGMA)
