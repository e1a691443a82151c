"""Raw frames made ready: checked, binned and on the device."""

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.defects import saturated_pixels
from unlensed.reconstruction.fza.shadows import Shadows

_MOST_SATURATED, _NOTABLY_SATURATED = 0.01, 0.0002
_SAMPLED_VALUES = 60_000
_MAD_PER_SIGMA = 0.6745


def binned_frames(shadows: Shadows, device: torch.device) -> tuple[Tensor, list[str]]:
    """(phase, colour, y, x) above the black level, and any advice."""
    frames, advice = [], []
    for index, raw in enumerate(shadows.frames):
        sample = raw[:: max(raw.size // _SAMPLED_VALUES, 1) | 1]
        if (share := len(saturated_pixels(sample)) / sample.size) > _MOST_SATURATED:
            raise ValueError(
                f"{share:.0%} of frame {index + 1} is saturated, and every pixel bears on the "
                "whole picture; lower the exposure"
            )
        if share > _NOTABLY_SATURATED:
            advice.append(f"{share:.2%} of frame {index + 1} is saturated; lower the exposure.")
        frames.append(frame := shadows.binned(raw, index) - np.float32(shadows.black_level))
        if not np.isfinite(frame.sum()):
            raise ValueError(f"frame {index + 1} holds NaN or infinity")
        if frame.max() <= 0 or (frame == frame[:, :1, :1]).all():
            raise ValueError(f"frame {index + 1} is blank, or no brighter than the black level")
    return torch.from_numpy(np.stack(frames)).to(device), advice


def white_noise(frames: Tensor) -> float:
    """Its spread, from the finest chequered pattern, which holds the least of the shadow."""
    rows = frames[..., : max(_SAMPLED_VALUES // frames[..., 0, :].numel(), 8), :]
    return float(rows.diff(2, -1).diff(2, -2).abs().median()) / (6 * _MAD_PER_SIGMA)
