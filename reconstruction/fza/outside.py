"""Light from outside the object's square, such as a lamp or a window."""

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.fza import admm
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.shadows import MAX_BINNED_PIXELS, Shadows

_MARGIN = 0.35  # of the frame, on each side
_ITERATIONS, _PATIENCE = 52, 6
_SPARSITY, _FAINT, _CELL_PX = 0.6, 3.0, 4  # the first two are times the noise
_OUTSIDE_LIGHT = (
    "Light from outside the object's square was solved for and left out. A frame with the screen "
    "black, or a larger object size, does better."
)


def without_outside_light(shadows: Shadows, device: torch.device, watch: admm.Watch) -> Fit | None:
    """A fit of the square, to frames less the light that a far wider picture finds outside it.

    Most of that picture is dark, so faint light there is held down. Else it would take over part
    of the object. There is none if the frames are too large for it.
    """
    height, width = (n + 2 * round(_MARGIN * n) for n in shadows.shape)
    if height * width > MAX_BINNED_PIXELS:
        return None
    wide = Fit(shadows, device, Operator(shadows, device, (height, width)), patience=_PATIENCE)
    top, left = (height - shadows.support[0]) // 2, (width - shadows.support[1]) // 2
    outside = torch.ones(height, width, device=device)
    outside[top:-top, left:-left] = 0

    wide.first_picture = wide.first_picture * (1 - outside)

    def sparsity(x: Tensor) -> Tensor:
        cells = functional.avg_pool2d(x.mean(0)[None, None], _CELL_PX, ceil_mode=True)
        nearby = functional.max_pool2d(cells, 3, 1, 1).clamp_(min=0)
        weights = _SPARSITY * wide.noise / (1 + nearby / (_FAINT * wide.noise))
        whole = functional.interpolate(weights, scale_factor=_CELL_PX)
        return whole[0, 0, :height, :width] * outside

    x, _ = admm.solve(wide, 1, _ITERATIONS, watch, sparsity=sparsity)
    fit = Fit(shadows, device, outside=wide.counts_of(x * outside))
    fit.findings["outside_light_share"] = round(float((x * outside).sum() / (x.sum() + 1e-30)), 3)
    fit.advice.append(_OUTSIDE_LIGHT)
    return fit
