"""Finding saturated pixels: by the camera's full scale if it is known, or else by their piling up.

The window uses the first way, so torch is imported only for the second.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from unlensed.reconstruction.core.pixels import mosaic_site, sample_pixels

if TYPE_CHECKING:
    import torch
    from torch import Tensor

FULL = 0.995
"""The share of full scale that counts as saturated: 12 bits sent in 16 stop a little short."""
HOT_SHARE = 1e-4
"""The share of a sensor's pixels that may be hot."""
_LEAST_PILE_PIXELS, _NEAR_PEAK = 8, 0.98
_SAMPLED_VALUES = 60_000


def saturated_share(frame: np.ndarray, full_scale: float | None = None) -> float:
    """The share of a frame that is saturated, from a sample of it. A few hot pixels give zero."""
    if full_scale is not None:
        share = float(np.mean(sample_pixels(frame) >= FULL * full_scale))
        return share if share > HOT_SHARE else 0.0
    import torch

    rows = frame[:: max(frame.size // _SAMPLED_VALUES, 1) | 1]  # odd, to meet a mosaic's colours
    saturated = saturated_pixels(torch.from_numpy(rows.astype(np.float32)))
    return 0.0 if saturated is None else int(saturated.count_nonzero()) / rows.size


def saturated_pixels(frame: Tensor) -> Tensor | None:
    """Which pixels are at the frame's maximum, if they pile up there."""
    least, peak = frame.aminmax()
    at_peak = frame == peak
    if (count := int(at_peak.count_nonzero())) <= _LEAST_PILE_PIXELS or peak == least:
        return None
    return at_peak if count > (frame > _NEAR_PEAK * peak).count_nonzero() // 4 else None


def saturated_colours(frame: np.ndarray, device: torch.device) -> Tensor | None:
    """Where any colour is saturated that goes into a pixel's mean, of an RGB frame or a mosaic.

    Each is judged by itself, as white balance may clip them at different levels.
    """
    from torch.nn import functional

    from unlensed.reconstruction.core.compute import upload

    mosaic, found = frame.ndim == 2, None
    sites = [mosaic_site(k) for k in range(4)] if mosaic else [np.s_[:, :]] * 3
    for index, site in enumerate(sites):
        colour = frame[site] if mosaic else frame[..., index]
        if (
            saturated_share(colour)
            and (here := saturated_pixels(upload(colour, device).float())) is not None
        ):
            found = here.new_zeros(frame.shape[:2]) if found is None else found
            found[site] |= here
    if found is None or not mosaic:
        return found
    return functional.max_pool2d(found[None].float(), 3, 1, 1)[0].bool()
