"""A lit surround, such as a wall all round the object.

It has more unknowns than the frames have values, and is not sparse. So the object and the surround
are both taken as Gaussian, with the power law of natural scenes, and the surround's share of the
frames is its posterior mean. That is solved for on the sensor, where it is well conditioned.
"""

import math

import numpy as np
import torch
from torch import Tensor

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.fza import admm, psf
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.operator import Operator, cosines
from unlensed.reconstruction.fza.shadows import MAX_BINNED_PIXELS, Shadows
from unlensed.reconstruction.fza.views import centred_places

_MARGIN = 0.7  # of the frame, on each side
_ITERATIONS = 40
_FLOOR = 0.2  # the least noise, over the frames' power in the telling band; less converges slowly
# A scene's power goes as this power of f², from this frequency on, in cycles a pixel.
_POWER_LAW, _BROADEST, _TELLING_BAND, _RING = -1.3, 0.004, (0.02, 0.06), 0.0025
# Tuned on simulated walls, a fifth and half as bright as the object: the share of the frames' power
# that the object is granted, and the surround's power over the object's.
_TRUST, _OUTSIDE_POWER = 0.1, 0.1
_SHARE_SEEN = 0.4  # of the field, by one pixel
# Each frame's own stray light over what they share, if the plates' places are known, and if not.
_STRAY_POWER, _STRAY_POWER_ALONE, _STRAY_IN_THE_MIDDLE = 1e-5, 0.03, 0.1
_SURROUND = (
    "The frames fit this geometry poorly, and much of their light seems to come from all around "
    "the object. It was solved for and left out, but the picture's broad shading is unsure, and a "
    "wrong geometry would not show. Take a frame with the screen black."
)


def without_surround(shadows: Shadows, device: torch.device, watch: admm.Watch) -> Fit | None:
    """A fit of the square, to frames less the light from all around it.

    There is none if the frames are too large for it.
    """
    height, width = (n + 2 * round(_MARGIN * n) for n in shadows.shape)
    if height * width > MAX_BINNED_PIXELS:
        return None
    fit = Fit(shadows, device)
    covariance = _Covariance(fit, (height, width))
    residual, weights = fit.frames.clone(), torch.zeros_like(fit.frames)
    direction, before = torch.zeros_like(residual), residual.new_ones(())
    for done in range(_ITERATIONS):
        guess = covariance.roughly_solved(residual)
        size = _dot(residual, guess)
        direction = guess.addcmul_(size / before, direction)
        image = covariance.of_all(direction)
        length, before = size / _dot(direction, image), size
        weights.addcmul_(length, direction)
        residual.addcmul_(length, image, value=-1)
        watch(fit.first_picture, done / _ITERATIONS)
    # What has not converged is the broadest patterns, which are mostly the surround's.
    outside = covariance.of_surround(weights).add_(residual)
    inside = Fit(shadows, device, fit.operator, outside.mul_(fit.scale))
    inside.doubts.append(_SURROUND)
    return inside


class _Covariance:
    """Of the frames' pixels, as the parts that the object, the surround and the noise give."""

    def __init__(self, fit: Fit, field: tuple[int, int]) -> None:
        operator, shadows, device = fit.operator, fit.given, fit.operator.device
        self._operator, self._field = operator, field
        self._grid, self._transfer = _wide_transfer(shadows, operator, field)
        self._conjugate = self._transfer.conj().resolve_conj()
        self._scene, self._object = (
            _scene_power(torch.hypot(*psf.frequencies(grid, device)))
            for grid in (self._grid, operator.grid)
        )
        self._lit = torch.full(field, math.sqrt(_OUTSIDE_POWER), device=device)
        top, left = ((n - lit) // 2 for n, lit in zip(field, operator.support, strict=True))
        self._lit[top:-top, left:-left] = 0

        self._bases = [cosines(n, n, device) for n in operator.shape]
        down, across = (torch.arange(n, device=device) / (2 * n) for n in operator.shape)
        radii = torch.hypot(down[:, None], across)
        shared, own = _ring_powers(operator, radii) * (_SHARE_SEEN * _scene_power(radii))
        taper = torch.outer(*(torch.hann_window(n, device=device) for n in operator.shape))
        seen = self._spectrum(fit.frames * taper).square().mean((0, 1)) / taper.square().mean()
        ratios = seen / torch.lerp(own, shared, 1 / len(fit.frames))
        band = (radii > _TELLING_BAND[0]) & (radii < _TELLING_BAND[1])
        self._strength = _TRUST * ratios[band].median()
        self._noise_power = (_FLOOR * seen[band].median()).clamp(min=fit.white_noise**2)
        rim = centred_places(operator.shape, device).abs() / (max(operator.shape) / 2)
        self._rim = _STRAY_IN_THE_MIDDLE + rim.square()
        stray = _STRAY_POWER if _knows_its_neighbours(shadows) else _STRAY_POWER_ALONE
        self._stray = stray * self._strength * shared
        self._shared, self._own = (
            1 / (self._strength * each + self._stray / 2 + self._noise_power)
            for each in (shared, own)
        )
        self._shared[0, 0] = self._own[0, 0] = 0  # each frame's offset is free

    def of_all(self, frames: Tensor) -> Tensor:
        operator = self._operator
        spectrum = fft.real_spectrum(operator.backward(frames), operator.grid).mul_(self._object)
        picture = fft.real_corner(spectrum, operator.grid, operator.support).mul_(self._strength)
        total = self.of_surround(frames).add_(operator.forward(picture))
        total.addcmul_(frames, self._noise_power)
        return total.sub_(total.mean((2, 3), keepdim=True))

    def of_surround(self, frames: Tensor) -> Tensor:
        """With each frame's own stray light, such as from plates whose places are not known."""
        grid = self._grid
        spectrum = fft.real_spectrum(frames, grid).mul_(self._conjugate).sum(0)
        for response in (self._scene * self._strength, self._transfer):
            spectrum = fft.through_corner(spectrum, grid, self._field, lambda x: x.mul_(self._lit))
            spectrum = spectrum * response
        stray = self._pixels(self._spectrum(frames * self._rim).mul_(self._stray))
        return fft.real_corner(spectrum, grid, self._operator.shape).addcmul_(stray, self._rim)

    def roughly_solved(self, frames: Tensor) -> Tensor:
        """As if all pixels were alike. What the phases share holds the pedestal."""
        spectra = self._spectrum(frames)
        mean = spectra.mean(0)
        return self._pixels(spectra.sub_(mean).mul_(self._own).addcmul_(mean, self._shared))

    def _spectrum(self, frames: Tensor) -> Tensor:
        return self._bases[0] @ frames @ self._bases[1].T

    def _pixels(self, spectra: Tensor) -> Tensor:
        return self._bases[0].T @ spectra @ self._bases[1]


def _knows_its_neighbours(shadows: Shadows) -> bool:
    """Whether the frames are regions of one exposure, behind plates whose rims are known."""
    rimmed = shadows.psfs is None and shadows.plate and shadows.plate.aperture_um
    return bool(rimmed) and len(set(shadows.corners_px or ())) > 1


def _wide_transfer(
    shadows: Shadows, operator: Operator, field: tuple[int, int]
) -> tuple[tuple[int, int], Tensor]:
    """With its grid. Light from far out also reaches a region through the plates beside it."""
    count, centres_px = len(shadows.frames), operator.centres_px
    shared = _knows_its_neighbours(shadows)
    corners_px = np.array(shadows.corners_px if shared else [(0, 0)] * count) / shadows.bin
    spans_px, least = np.ptp(corners_px, axis=0), psf.grid_for(shadows, field)
    height, width = (fft.fast_size(math.ceil(n)) for n in least + spans_px)
    grid, corner = (height, width), (np.array(operator.shape) - field) // 2
    centred = psf.transfer(shadows, grid, operator.device) / operator.gain

    def seen_from(region: int) -> Tensor:
        plates = slice(None) if shared else slice(region, region + 1)
        shifts_px = corner + centres_px[plates] + corners_px[plates] - corners_px[region]
        return (centred[plates] * psf.ramp(shifts_px[:, None], grid, operator.device)).sum(0)

    transfer = torch.stack([seen_from(region) for region in range(count)])
    transfer[..., 0, 0] = 0
    return grid, transfer


def _scene_power(frequencies: Tensor) -> Tensor:
    return (1 + (frequencies / _BROADEST) ** 2) ** _POWER_LAW


def _ring_powers(operator: Operator, radii: Tensor) -> Tensor:
    """The plates' mean power at these frequencies: of what the phases share, and of the rest."""
    centred, count = operator.centred / operator.gain, len(operator.centred)
    mean = centred.mean(0)
    shared = count * mean.abs().square().mean(0)
    own = (centred - mean).abs().square().sum(0).mean(0) / max(count - 1, 1)
    rings = (torch.hypot(*psf.frequencies(operator.grid, operator.device)) / _RING).long().flatten()
    sums = torch.stack([torch.bincount(rings, each.flatten()) for each in (shared, own)])
    return (sums / torch.bincount(rings).clamp(min=1))[:, (radii / _RING).long()]


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((0, 2, 3), keepdim=True) + 1e-30
