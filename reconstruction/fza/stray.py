"""What is in the frames, but is not the picture's to explain."""

import math

from torch import Tensor
from torch.nn import functional

_CELL_PX, _CELL_SIGMAS, _RIM = 4, 3.0, 0.1
_SPIKE_SIGMAS = 5.0
_STRIPE_SMOOTHING_PX, _LEAST_STRIPES = 15, 2.5  # the latter over the power that noise gives


class StrayLight:
    """Neighbouring plates' light at a region's rim, stuck pixels, and the sensor's stripes.

    Each is estimated from the misfit, where that is far above the noise.
    """

    def __init__(self) -> None:
        self._cells: Tensor | float = 0.0
        self._stripes: dict[int, Tensor | float] = {2: 0.0, 3: 0.0}

    def more(self, misfit: Tensor, light: Tensor, noise: float) -> Tensor:
        """What to take out of the frames, beyond what was taken before.

        `light` is the frames with their pedestal, to which a column's gain is proportional.
        """
        change = self._at_the_rim(misfit, noise)
        change += self._in_stripes(misfit - change, light, 2)
        change += self._in_stripes(misfit - change, light, 3)
        return change.add_(functional.hardshrink(misfit - change, _SPIKE_SIGMAS * noise))

    def _at_the_rim(self, misfit: Tensor, noise: float) -> Tensor:
        cells = functional.avg_pool2d(misfit, _CELL_PX, ceil_mode=True) + self._cells
        stray = functional.softshrink(cells, _CELL_SIGMAS * noise / _CELL_PX)
        down, across = (math.ceil(_RIM * n) for n in stray.shape[2:])
        stray[..., down:-down, across:-across] = 0
        change, self._cells = stray - self._cells, stray
        whole = functional.interpolate(change, scale_factor=_CELL_PX, mode="bilinear")
        return whole[..., : misfit.shape[2], : misfit.shape[3]].contiguous()

    def _in_stripes(self, misfit: Tensor, light: Tensor, axis: int) -> Tensor:
        """Gains that hold along the whole of this axis, which a model's errors do not."""
        pairs = zip(misfit.chunk(2, axis), light.chunk(2, axis), strict=True)
        first, second = (
            _fine((left * lit).sum((1, axis)) / (lit.square().sum((1, axis)) + 1e-30))
            for left, lit in pairs
        )
        gains, noise = (first + second) / 2 + self._stripes[axis], (first - second) / 2
        power, noise_power = (each.square().mean() + 1e-30 for each in (gains, noise))
        stripes = gains * ((1 - noise_power / power) * (power > _LEAST_STRIPES * noise_power))
        change, self._stripes[axis] = stripes - self._stripes[axis], stripes
        return light * change[:, None].unsqueeze(axis)


def _fine(gains: Tensor) -> Tensor:
    width = _STRIPE_SMOOTHING_PX
    return gains - functional.avg_pool1d(gains, width, 1, width // 2, count_include_pad=False)
