"""Frames that were not cut out around their plates' centres."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.fza import psf
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.mistakes import Remedy
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.shadows import Shadows

_REACH, _LEAST_PX = 0.2, 5  # of the frame; a fit corrects less than the latter by itself
_BAND = 0.03, 0.18  # cycles a pixel
_SURE_SIGMAS = 10  # true shifts gave 15 to 20 on photographs, and other faults under 8


def recentred(shadows: Shadows, frames: Tensor) -> Remedy | None:
    """With the centres at which the plates' own pictures lie on each other, if those are far off.

    A calibrated bench's centres are known, and a shift there is parallax.
    """
    if shadows.psfs is not None or shadows.corrections.calibrated_at_um or len(frames) < 2:
        return None
    grey, device = frames.mean(1, keepdim=True), frames.device
    plain = shadows.greyed(grey[:, 0].cpu().numpy())
    operator = Operator(plain, device, shadows.shape)
    # A Laplacian leaves no pedestal, whose cut edges would match with no shift at all.
    fine = functional.pad(grey.diff(2, 2)[..., 1:-1] + grey.diff(2, 3)[:, :, 1:-1], (1, 1, 1, 1))
    pictures = torch.cat([operator.backward(x[None], slice(k, k + 1)) for k, x in enumerate(fine)])
    grid, radii = operator.grid, torch.hypot(*psf.frequencies(operator.grid, device))
    spectra = fft.real_spectrum(pictures, grid) * (radii > _BAND[0]) * (radii < _BAND[1])
    reach = round(_REACH * min(shadows.shape))
    products = spectra[1:] * spectra[0].conj() * psf.ramp(np.full(2, reach), grid, device)
    matches = fft.real_corner(products, grid, (2 * reach + 1,) * 2).cpu().numpy()
    peaks = [np.unravel_index(each.argmax(), each.shape) for each in matches]
    apart_px = np.array([(reach, reach), *peaks]) - reach
    sure = (matches.max((1, 2)) > _SURE_SIGMAS * matches.std((1, 2))).all()
    if not sure or np.abs(apart_px).max() < _LEAST_PX:
        return None

    def misfit(shifts_px: np.ndarray) -> float:
        fit = Fit(_moved(plain, shifts_px), device)
        return float(fit.misfit(fit.first_picture).std()) * fit.scale

    # One plate is taken to be right: that which best puts the picture in the object's square.
    shifts_px = min((apart_px - each for each in apart_px), key=misfit) * shadows.bin
    far_px, moved = np.hypot(*shifts_px.T).max(), _moved(shadows, shifts_px)
    sentence = f"The frames show a plate's centre {far_px:.0f} pixels from the middle of its frame"
    return Remedy(moved, {"centres_down_right_px": moved.centres_px}, sentence)


def _moved(shadows: Shadows, shifts_px: np.ndarray) -> Shadows:
    centres_px = shifts_px + np.array(shadows.centres_px or 0.0)
    return replace(shadows, centres_px=[(down, right) for down, right in centres_px.tolist()])
