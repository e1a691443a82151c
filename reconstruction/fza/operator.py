"""From the picture to the sensor: A x = W Crop(hₖ ∗ x), for each phase k and colour.

On a bench that bends or shades the picture, each plate convolves its own view of it (`views.py`).
The convolution is linear, not circular. W takes out each frame's mean, so its offset never
matters, and scales down the few broad patterns that the plate's pedestal makes a hundred times
stronger than the rest. That costs nothing, as they are known far better than is needed. It makes
the problem well conditioned, and lets stray light and vignetting do little harm.
"""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.fza import psf
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.fza.views import Views

_PASSBAND_QUANTILE = 0.75
_MOST_POWER, _FLAT_POWER = 8.0, 1.0  # over the passband's
_QUANTILE_VALUES = 20_000


class Operator:
    """Pictures are (colour, y, x) on the support; data is (phase, colour, y, x)."""

    def __init__(
        self, shadows: Shadows, device: torch.device, support: tuple[int, int] | None = None
    ) -> None:
        self.shape, self.support = shadows.shape, support or shadows.support
        self.device, self.centres_px = device, shadows.binned_centres_px()
        self.bend(shadows)
        self.grid = psf.grid_for(shadows, self.canvas)
        self.centred = psf.transfer(shadows, self.grid, device)
        """Of a point on the axis, about the grid's origin."""
        power = self.centred.abs().square().mean((0, 1))
        self.gain = _passband(power)
        """Divided out, so that the passband has a gain near 1 whatever the plate."""
        self.place()
        power /= self.gain**2
        self._bases, kept = _pedestal_weights(power, self.grid, self.shape)
        self._lost = {1: kept - 1, 2: kept.square() - 1}
        self.fine_power = float(power[0, 2 * self.grid[1] // 5 :].mean())
        """Near the pixels' limit."""
        self._small_grid = fft.fast_size(self.support[0] + 8), fft.fast_size(self.support[1] + 8)
        half = self._small_grid[0], self._small_grid[1] // 2 + 1
        power = functional.adaptive_avg_pool2d(power.clamp(max=_FLAT_POWER)[None], half)[0]
        self._power = power * len(self.transfer)

    def bend(self, shadows: Shadows) -> None:
        """Take each plate's view of the picture from these corrections."""
        bends = shadows.corrections.bends and shadows.plate
        self._views = Views(shadows, self.support, self.device) if bends else None
        self.canvas = self._views.canvas if self._views else self.support

    def place(self) -> None:
        """After any change to `centred` or `centres_px`, and after `bend`."""
        self.transfer = self.placed(self.centred)
        self._conjugate = self.transfer.conj().resolve_conj()

    def placed(self, centred: Tensor) -> Tensor:
        """A transfer function moved to where the canvas and each plate lie on the sensor."""
        corner = (np.array(self.shape) - self.canvas) // 2
        placed = centred * psf.ramp(
            corner + self.centres_px[:, None], self.grid, self.device, 1 / self.gain
        )
        placed[..., 0, 0] = 0  # W takes the mean out anyway, but its rounding error would be left
        return placed

    def roughly_solved(self, x: Tensor, mu: float | Tensor, share: float = 1.0) -> Tensor:
        """(AᵀA + μ)⁻¹ x, as if nothing were cropped, for this share of the phases."""
        power = self._power if share == 1 else self._power * share
        spectrum = fft.real_spectrum(x, self._small_grid).mul_((power + mu).reciprocal_())
        return fft.real_corner(spectrum, self._small_grid, self.support)

    def weighted_(self, data: Tensor, power: int = 1) -> Tensor:
        """W or its square, in place. Only the broadest cosines change."""
        (down, across), rows = self._bases, data.view(-1, self.shape[1])
        narrow = (rows @ across.T).view(-1, self.shape[0], len(across))
        down = down.expand(len(narrow), -1, -1)
        change = down.mT.bmm(down.bmm(narrow).mul_(self._lost[power]))
        rows.addmm_(change.flatten(0, 1), across)
        return data

    def forward(self, x: Tensor, phases: slice = slice(None)) -> Tensor:
        """The unweighted frames of a picture."""
        return self.cast(self.spectrum(x, phases), self.transfer[phases])

    def backward(self, data: Tensor, phases: slice = slice(None)) -> Tensor:
        """The adjoint of `forward`."""
        if not self._views:
            return fft.real_corner(self.gathered(data, phases), self.grid, self.support)
        spectra = fft.real_spectrum(data[:, None] * self._views.blends, self.grid)
        spectra *= self._conjugate[phases, None]
        return self._views.gathered(fft.real_corner(spectra, self.grid, self.canvas), phases)

    def adjoint(self, frames: Tensor, phases: slice = slice(None)) -> Tensor:
        """Aᵀ W of unweighted frames."""
        return self.backward(self.weighted_(frames.clone(), 2), phases)

    def normal(self, x: Tensor, phases: slice = slice(None)) -> Tensor:
        """AᵀA x."""
        if not self._is_one_convolution:
            return self.backward(self.weighted_(self.forward(x, phases), 2), phases)
        spectra, weighted_ = (
            self.spectrum(x) * self.transfer[phases],
            partial(self.weighted_, power=2),
        )
        spectra = fft.through_corner(spectra, self.grid, self.shape, weighted_)
        return fft.real_corner(self._summed(spectra, phases), self.grid, self.support)

    def seen(self, x: Tensor, phases: slice = slice(None)) -> Tensor:
        """The picture as the plates see it, on the canvas."""
        return self._views.seen(x, phases) if self._views else x

    def spectrum(self, x: Tensor, phases: slice = slice(None)) -> Tensor:
        return fft.real_spectrum(self.seen(x, phases), self.grid)

    def cast(self, spectrum: Tensor, transfer: Tensor | None = None) -> Tensor:
        """The unweighted frames of a picture with this `spectrum`."""
        transfer = self.transfer if transfer is None else transfer
        if not self._views:
            return fft.real_corner(spectrum * transfer, self.grid, self.shape)
        nodes = fft.real_corner(spectrum * transfer[:, None], self.grid, self.shape)
        return nodes.mul_(self._views.blends).sum(1)

    def gathered(self, data: Tensor, phases: slice = slice(None)) -> Tensor:
        """The spectrum of the frames, cast back through their plates onto one canvas."""
        return self._summed(fft.real_spectrum(data, self.grid), phases)

    @property
    def _is_one_convolution(self) -> bool:
        return not self._views

    def _summed(self, spectra: Tensor, phases: slice) -> Tensor:
        conjugates = self._conjugate[phases]
        total = spectra[0].mul_(conjugates[0])
        for spectrum, conjugate in zip(spectra[1:], conjugates[1:], strict=True):
            total.addcmul_(spectrum, conjugate)
        return total


def cosines(count: int, length: int, device: torch.device) -> Tensor:
    """The broadest rows of the orthonormal cosine transform."""
    orders, pixels = (torch.arange(n, device=device) for n in (count, length))
    return functional.normalize((math.pi / length * orders[:, None] * (pixels + 0.5)).cos())


def _passband(power: Tensor) -> float:
    """The typical gain of the frequencies that carry the picture."""
    gains = power.flatten()[1 :: max(power.numel() // _QUANTILE_VALUES, 1) | 1].sqrt().sort().values
    shares = gains.cumsum(0)
    return float(gains[torch.searchsorted(shares, _PASSBAND_QUANTILE * shares[-1])])


def _pedestal_weights(
    power: Tensor, grid: tuple[int, int], shape: tuple[int, int]
) -> tuple[list[Tensor], Tensor]:
    """The sensor's broadest cosines along each axis, and the share that is kept of each product."""
    quadrant = power[None, None, : grid[0] // 2].clone()
    quadrant[..., 0, 0] = 0  # the mean is taken out anyway
    # The crop blurs the spectrum, so take the largest value nearby.
    envelope = functional.avg_pool2d(
        functional.max_pool2d(quadrant, 3, 1, 1), 3, 1, 1, count_include_pad=False
    )[0, 0]
    strong, bases, places = envelope > _MOST_POWER, [], []
    for axis, (whole, n) in enumerate(zip(grid, shape, strict=True)):
        widest = int(strong.any(1 - axis).cumprod(0).sum())
        orders = torch.arange(min(2 * n * widest // whole + 2, n // 2), device=power.device)
        bases.append(cosines(len(orders), n, power.device))
        places.append(orders * whole // (2 * n))
    kept = (_MOST_POWER / envelope[places[0][:, None], places[1]]).clamp(max=1).sqrt()
    kept[0, 0] = 0
    return bases, kept
