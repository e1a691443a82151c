"""How fine a detail the frames bear out, by whether it foretells a frame that was held out."""

import math

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.holography.forward_model import ForwardModel
from unlensed.reconstruction.holography.readout import lit_share

# Of bars, in pixels: as the elements of a USAF chart below one pixel, and sparser above it.
_WIDTHS_PX = (*(2 ** (k / 6) for k in range(-11, 1)), 1.25, 1.6, 2, 3, 4, 6, 8)
_SIGNIFICANT = 5  # standard errors
_LEAST_LOSS = 1e-3  # or frames with no noise would confirm anything
_MOST_ALIKE = 0.75  # two frames that are a quarter of a pixel apart differ just enough


def confirmed_um(model: ForwardModel, spectrum: Tensor, held_out: int) -> float | None:
    """The narrowest bars such that still finer detail brings the model nearer to that frame.

    Enlargement, noise and aliases all take it further away. None if no detail helps.
    """
    pitch_um, lit = model.measurement.optics.pitch_um, model.lit_as(held_out, spectrum).clone()
    # Bars half as wide as the active area leave no trace, whatever is seen of still finer ones.
    unread_px = max(math.sqrt(model.optics.fill_factor) / 2, 1 / model.upsample)
    finest_px = max(1.01 * unread_px, _finest_told_apart_px(model))
    before = None
    for width_px in (None, *(width for width in _WIDTHS_PX if width >= finest_px)):
        if width_px:
            rows, columns = (round(n / (2 * width_px * model.upsample)) for n in model.grid)
            lit[rows + 1 : len(lit) - rows] = 0
            lit[:, columns + 1 : lit.shape[1] - columns] = 0
        squares = model.excess(held_out, lit).square_()
        if width_px and before is not None:
            loss = squares - before
            if loss.sum() > _SIGNIFICANT * torch.linalg.vector_norm(loss) + _LEAST_LOSS:
                return width_px * pitch_um
        before = squares
    return None


def _finest_told_apart_px(model: ForwardModel) -> float:
    """Frames that alias alike foretell each other, whichever alias the fit has chosen."""
    optics = model.measurement.optics
    spacing_px = 1 if lit_share(model.measurement) == 1 else 2
    sampling = 1 / (spacing_px * optics.pitch_um)
    fine = np.linspace(0.55, 0.95, 32) * sampling
    turns = np.array(
        [
            [
                each.wavelength_um
                / optics.medium_index
                * each.distance_um
                / 2
                * (fine**2 - (sampling - fine) ** 2)
                + sampling * shift_um
                for shift_um in each.shift_um
            ]
            for each in model.geometries
        ]
    )
    alike = np.abs(np.exp(2j * np.pi * turns).mean(0)).mean(1).max()
    return 1.2 * spacing_px if alike > _MOST_ALIKE else 0


def resolution_advice(resolution_um: float | None, pitch_um: float, upsample: int) -> str:
    """For a result on pixels so many times finer than this pitch."""
    if resolution_um is None:
        return "The frames confirm no fine detail, so the finer pixels only enlarge the picture."
    confirmed = (
        f"The frames confirm detail down to bars {resolution_um:.2f} µm wide, "
        f"which is {resolution_um / pitch_um:.2f} of the sensor's pixel"
    )
    if resolution_um > 1.01 * pitch_um:
        return f"{confirmed}, so the finer pixels only enlarge the picture."
    return f"{confirmed}. The result's own pixels are {pitch_um / upsample:.2f} µm wide."
