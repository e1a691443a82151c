"""Raw frames made ready: checked, binned and on the device."""

from collections.abc import Sequence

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
_STUCK_SIGMAS, _STUCK_RANGES = 5, 2  # of the noise, plus of the range among the neighbours
_LEAST_GAIN, _MOST_DEAD = 0.1, 0.02


def binned_frames(shadows: Shadows, device: torch.device) -> tuple[Tensor, list[str]]:
    """(phase, colour, y, x) after the references and the white balance, and any advice."""
    frames, advice = [], []
    for index, raw in enumerate(shadows.frames):
        known = shadows.saturated_shares
        if (share := known[index] if known else saturated_share(raw)) > _MOST_SATURATED:
            raise ValueError(
                f"{share:.0%} of frame {index + 1} is saturated, and every pixel bears on the "
                "whole picture; lower the exposure"
            )
        if share > _NOTABLY_SATURATED:
            advice.append(f"{share:.2%} of frame {index + 1} is saturated; lower the exposure.")
        frames.append(binned_phase(shadows, raw, index, device))
    whole = torch.stack(frames)
    if shadows.backgrounds is None:
        whole -= shadows.black_level
    else:
        whole -= _binned_references(shadows, shadows.backgrounds, device)
    if shadows.flats is not None:
        whole /= _gains(shadows, shadows.flats, device)
    extremes = torch.stack([whole.amin((2, 3)), whole.amax((2, 3))], 1).cpu().numpy()
    for number, (least, most) in enumerate(extremes, 1):
        if not np.isfinite([least, most]).all():
            raise ValueError(f"frame {number} holds NaN or infinity")
        if most.max() <= 0 or (least == most).all():
            floor = "the black level" if shadows.backgrounds is None else "its background"
            raise ValueError(f"frame {number} is blank, or no brighter than {floor}")
    whole = without_stuck_pixels_(whole)
    if shadows.corrections.colour_matrix and shadows.colours == 3:
        whole /= whole.new_tensor(shadows.corrections.white)[:, None, None]
    return whole, advice


def without_stuck_pixels_(frames: Tensor) -> Tensor:
    """Fill in pixels that lie far outside their four neighbours, as no shadow is that sharp."""
    margin = _STUCK_SIGMAS * white_noise(frames, _SAMPLED_VALUES // 8)
    for planes in frames:  # one at a time stays in the cache
        middle = planes[:, 1:-1, 1:-1]
        above, below = planes[:, :-2, 1:-1], planes[:, 2:, 1:-1]
        left, right = planes[:, 1:-1, :-2], planes[:, 1:-1, 2:]
        most = torch.maximum(above, below).clamp_(min=left).clamp_(min=right)
        least = torch.minimum(above, below).clamp_(max=left).clamp_(max=right)
        span = most.sub_(least)
        off = least.add_(span, alpha=0.5).sub_(middle)
        middle.addcmul_(off, off.abs().sub_(span, alpha=_STUCK_RANGES).gt_(margin))
    return frames


def _binned_references(
    shadows: Shadows, images: Sequence[np.ndarray], device: torch.device
) -> Tensor:
    whole = torch.stack([binned_phase(shadows, x, k, device) for k, x in enumerate(images)])
    return whole.mean(1, keepdim=True) if whole.shape[1] > shadows.colours else whole


def _gains(shadows: Shadows, flats: Sequence[np.ndarray], device: torch.device) -> Tensor:
    """Each colour's mean is 1, so that the flat field's own colour changes nothing."""
    if any(saturated_share(flat) > _MOST_SATURATED for flat in flats):
        raise ValueError("the flat field is saturated; take it with less light")
    light = _binned_references(shadows, flats, device).sub_(shadows.black_level)
    gains = light / light.mean((0, 2, 3), keepdim=True).abs()
    if not float((gains > _LEAST_GAIN).float().mean()) > 1 - _MOST_DEAD:
        raise ValueError("much of the flat field is dark; take it in even light, with the mask off")
    return gains.clamp_(min=_LEAST_GAIN)


def binned_phase(shadows: Shadows, image: np.ndarray, index: int, device: torch.device) -> Tensor:
    """A frame or PSF of phase `index`, in colour if it is a mosaic, binned to (colour, y, x)."""
    if shadows.bayers and image.ndim == 2:
        image = demosaiced(image, shadows.bayers[index])
    return binned_on_device(image, shadows.bin, device)


def white_noise(frames: Tensor, values: int = _SAMPLED_VALUES) -> Tensor:
    """Its spread, from the finest chequered pattern, which holds the least of the shadow."""
    count = max(values // frames[..., 0, :].numel(), 8)
    first = max(frames.shape[-2] - count, 0) // 4  # the rim has less light, and so less noise
    rows = frames[..., first : first + count, :]
    return rows.diff(2, -1).diff(2, -2).abs().median() / (6 * _MAD_PER_SIGMA)
