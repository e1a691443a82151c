"""How close one picture is to another."""

import math

import numpy as np

_SSIM_WINDOW_PX = 7


def fidelity(picture: np.ndarray, reference: np.ndarray, peak: float) -> tuple[float, float]:
    """PSNR in dB, and SSIM, of (y, x) or (y, x, colour)."""
    from skimage.metrics import structural_similarity  # slow to import

    if picture.shape != reference.shape or min(picture.shape[:2]) < _SSIM_WINDOW_PX:
        raise ValueError(
            f"pictures to compare need one shape, of at least {_SSIM_WINDOW_PX} pixels each way, "
            f"not {picture.shape} and {reference.shape}"
        )
    squared = float(np.mean(np.square(picture - reference), dtype=float))
    colours = 2 if picture.ndim == 3 else None
    ssim = structural_similarity(picture, reference, data_range=peak, channel_axis=colours)
    return 10 * math.log10(peak**2 / squared) if squared else math.inf, float(ssim)
