"""Each swimmer's depth, centre and outline, from a patch of the wave near it."""

import math

import torch
from torch import Tensor

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.parabola import vertex_steps
from unlensed.reconstruction.core.spectral import phasor, power
from unlensed.reconstruction.holography.propagation import frequencies, turns_per_um
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.tracking.volume import PATCH_PX, SLAB_SPREAD_PX, depth_per_px

DEFOCUS, Y, X, YY, YX, XX, STRENGTH, REAL, IMAGINARY, SHARPNESS, ENERGY = range(11)
"""The columns of a fit.

The first six are its pose: µm beyond the slab's middle, then the centre and the covariance of the
Gaussian that fits the swimmer best, in pixels from the patch's centre. The strength is the highest
amplitude that the scan would see of it. Then comes the scattered wave in its middle, such as −1 for
a black disc. The sharpness runs from 0, for a blur or noise, to 1.
"""
COLUMNS = ENERGY + 1
WIDTH_PER_SIGMA = 3.55
"""Of a disc, and of that Gaussian."""
_CORE_PX = 32
_CORE = slice((PATCH_PX - _CORE_PX) // 2, (PATCH_PX + _CORE_PX) // 2)
_LEAST_VARIANCE, _MOST_VARIANCE, _MOST_SHIFT_PX = 0.3, 50.0, 8.0
_AGREEING = 2
_MOMENT_STEPS = 2
# How far each search reaches, and its step, in depths of field.
_ON_AXIS, _NEARBY, _BEHIND_LENS = (SLAB_SPREAD_PX + 4, 1.0), (24, 0.25), (20, 2.5)
# An outline is so many sigmas wide, and so many pixels more: as it is, and to find the focus.
_OUTLINE_SIGMAS, _OUTLINE_PX, _FOCUS_PX, _LENS_PX = 2.0, 2.0, 4.0, 6.0
_LEAST_APERTURE, _APERTURE_EDGE = 0.15, 0.04
_LENS_AMPLITUDE = 1.25
"""A swimmer that seems brighter than this, beside the light itself, is seen where it focuses it."""
_LATER_REACH = 4
"""Too short for a clear swimmer to fall back to that place."""


class Focuser:
    """In focus, a small object's scattered wave s has nearly one phase all over, be it dark or
    clear. So its depth is where |Σ (∇s)²| is highest, which its spectrum gives for all depths.

    Patches come and go as spectra. A swimmer's bounds are the shares of the pixels' band, in y and
    in x, whose fringes lie within the frame on both its sides; then its least and most defocus.
    """

    def __init__(self, optics: Optics, size_px: float, scan_filter: Tensor) -> None:
        device, self._unit_um = scan_filter.device, depth_per_px(optics)
        self._scan_filter, self._variance = scan_filter, (size_px / WIDTH_PER_SIGMA) ** 2
        down, across = frequencies((PATCH_PX, PATCH_PX), optics, device)
        squared = down[:, None] ** 2 + across**2
        self._back = (-2 * math.pi * turns_per_um(squared, optics)).float()
        self._on_axis_um, self._nearby_um, self._behind_lens_um = (
            torch.arange(-reach, reach + step / 2, step, device=device) * self._unit_um
            for reach, step in (_ON_AXIS, _NEARBY, _BEHIND_LENS)
        )
        radians = (
            2
            * math.pi
            * optics.pitch_um
            * torch.stack(torch.meshgrid(down, across, indexing="ij")).float()
        )
        at_centre = torch.cos(radians.sum(0) * (PATCH_PX // 2))
        self._on_axis = (self._transfer(self._on_axis_um) * scan_filter * at_centre).flatten(1).T
        # Sums over pairs of opposite frequencies need only half of them.
        self._half, lines = slice(PATCH_PX // 2), torch.arange(PATCH_PX, device=device)
        self._opposite = (
            -lines[self._half, None] % PATCH_PX * PATCH_PX + -lines % PATCH_PX
        ).flatten()
        self._shares = (2 * optics.pitch_um * down).abs().float()
        self._radians = radians[:, self._half].flatten(1)
        slope = self._radians.square().sum(0) / math.pi**2
        self._band = (1 - slope).clamp(min=0).sqrt()
        self._band[:PATCH_PX] /= 2
        self._slopes = slope * self._band
        self._evenness = (
            self._transfer(2 * self._nearby_um)[:, self._half].flatten(1) * self._slopes
        ).T
        line = torch.arange(_CORE_PX, device=device) - _CORE_PX / 2
        y, x = (each.flatten() for each in torch.meshgrid(line, line, indexing="ij"))
        self._powers = torch.stack([torch.ones_like(y), y, x, y * y, y * x, x * x])
        self._whole = (_CORE_PX / 2 - 3 - torch.hypot(y, x)).sigmoid()

    def first_poses(self, patches: Tensor, bounds: Tensor) -> Tensor:
        """For swimmers that lie somewhere on the patches' axes.

        They are brightest well before or behind their focus, and the more so the wider they are.
        """
        poses = torch.zeros((len(patches), STRENGTH), device=patches.device)
        poses[:, DEFOCUS] = self._on_axis_um[power(patches.flatten(1) @ self._on_axis).argmax(1)]
        poses[:, YY] = poses[:, XX] = self._variance
        fields, wide = self._fields(patches, poses[:, DEFOCUS]), poses.clone()
        wide[:, DEFOCUS] = self._focus(fields * self._whole, poses, bounds, _NEARBY[0])[0]
        near = fields * self._outline(poses, _FOCUS_PX)
        poses[:, DEFOCUS] = self._focus(near, poses, bounds, _NEARBY[0])[0]
        # A narrow window misses the light that a wide swimmer sends outwards, and a wide window
        # may see a neighbour. Where they differ, the one that leads to more sharp detail wins.
        differ = (wide[:, DEFOCUS] - poses[:, DEFOCUS]).abs() > _AGREEING * self._unit_um
        if len(doubtful := differ.nonzero()[:, 0]):
            twice, both = doubtful.repeat(2), torch.cat([poses[doubtful], wide[doubtful]])
            fields = self._fields(patches[twice], both[:, DEFOCUS])
            both = self._outlined(light := power(fields), self._outlined(light, both))
            near = fields * self._outline(both, _FOCUS_PX)
            both[:, DEFOCUS], _, details = self._focus(near, both, bounds[twice], _LATER_REACH)
            (own, other), (own_detail, other_detail) = both.chunk(2), details.chunk(2)
            poses[doubtful] = torch.where((other_detail > own_detail)[:, None], other, own)
        fields = self._fields(patches, poses[:, DEFOCUS])
        poses = self._outlined(power(fields), poses)
        brightest = (power(1 + fields) * self._outline(poses, 0)).amax(1)
        if len(lenses := (brightest > _LENS_AMPLITUDE**2).nonzero()[:, 0]):
            poses[lenses, DEFOCUS] += self._to_lens_um(patches[lenses], poses[lenses])
            poses[lenses, YY] = poses[lenses, XX] = self._variance
            poses[lenses, YX] = 0
        return poses

    def fit(self, patches: Tensor, poses: Tensor, bounds: Tensor) -> tuple[Tensor, Tensor]:
        """A row of `COLUMNS` for each patch, and its swimmer alone, in focus."""
        fields = self._fields(patches, poses[:, DEFOCUS])
        poses = self._outlined(power(fields), poses)
        # s / (1 + s / 2) keeps one phase even where a clear swimmer delays the light by radians.
        halves = 1 + fields / 2
        weights = self._outline(poses, _FOCUS_PX).div_(power(halves).add_(0.5))
        even = halves.conj_physical_().mul_(fields).mul_(weights)
        poses[:, DEFOCUS], sharpnesses, _ = self._focus(even, poses, bounds, _LATER_REACH)
        fields = self._fields(patches, poses[:, DEFOCUS])
        poses = self._outlined(power(fields), poses)
        poses[:, Y : X + 1] += self._to_centre(fields * self._outline(poses, _OUTLINE_PX), poses)
        own = fields * self._outline(poses, _OUTLINE_PX)
        spectra = _spectra(own)
        strengths = power(_core(fft.ifft_(spectra * self._scan_filter))).amax(1).sqrt()
        middles = (fields * self._distances(poses).neg_().clamp_(min=-30).softmax(1)).sum(1)
        found = [strengths, middles.real, middles.imag, sharpnesses, power(own).sum(1)]
        return torch.cat([poses, torch.stack(found, 1)], 1), spectra

    def defocused(self, swimmers: Tensor, defocus_um: Tensor) -> Tensor:
        """What swimmers in focus add to their patches."""
        return swimmers * self._transfer(-defocus_um)

    def _transfer(self, defocus_um: Tensor) -> Tensor:
        return phasor(defocus_um[:, None, None] * self._back)

    def _fields(self, patches: Tensor, defocus_um: Tensor) -> Tensor:
        return _core(fft.ifft_(self._transfer(defocus_um).mul_(patches)))

    def _pairs(self, fields: Tensor) -> tuple[Tensor, Tensor]:
        """S(f) and S(−f)."""
        spectra = _spectra(fields)
        return spectra[:, self._half].flatten(1), spectra.flatten(1)[:, self._opposite]

    def _focus(
        self, fields: Tensor, poses: Tensor, bounds: Tensor, reach: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Where each is sharpest, within reach of its pose; how sharp; and |Σ (∇s)²| there."""
        pairs = torch.mul(*self._pairs(fields)).mul_(self._within(bounds[:, :2]))
        middle, steps = len(self._nearby_um) // 2, round(reach / _NEARBY[1])
        searched = slice(middle - steps, middle + steps + 1)
        curves = power(pairs @ self._evenness[:, searched]).sqrt_()
        places_um = poses[:, DEFOCUS, None] + self._nearby_um[searched]
        allowed = (places_um > bounds[:, 2:3]) & (places_um < bounds[:, 3:])
        top = (curves * allowed)[:, 1:-1].argmax(1, keepdim=True) + 1
        before, at, after = (curves.gather(1, top + k)[:, 0] for k in (-1, 0, 1))
        between = vertex_steps(before, at, after)
        defocus_um = places_um.gather(1, top)[:, 0] + _NEARBY[1] * self._unit_um * between
        return defocus_um, at / (power(pairs).sqrt_() @ self._slopes).clamp(min=1e-30), at

    def _within(self, apertures: Tensor) -> Tensor:
        """Which pairs of frequencies reach the frame. The others would only repeat the last fit."""
        limits = apertures.clamp(min=_LEAST_APERTURE)[..., None]
        down, across = (
            ((limits - self._shares) / _APERTURE_EDGE).clamp(-20, 20).sigmoid_().unbind(1)
        )
        return (down[:, self._half, None] * across[:, None]).flatten(1)

    def _to_lens_um(self, patches: Tensor, poses: Tensor) -> Tensor:
        """A clear swimmer casts a bright spot, which is sharp too. Its own plane has none."""
        outlines, shares = self._outline(poses, _LENS_PX), []
        waves = patches * self._transfer(poses[:, DEFOCUS])
        for transfer in self._transfer(self._behind_lens_um):
            fields = _core(fft.ifft_(waves * transfer))
            added = power(1 + fields).sqrt_().sub_(1).clamp_(min=0).square_()
            shares.append((added * outlines).sum(1) / (power(fields) * outlines).sum(1))
        return self._behind_lens_um[torch.stack(shares).argmin(0)]

    def _to_centre(self, fields: Tensor, poses: Tensor) -> Tensor:
        """The shift to the centre of symmetry, by the phase of S(f) S*(−f). Unlike a centroid of
        the intensity, that is not drawn to the middle of a pixel."""
        ones, others = self._pairs(fields)
        angle = 2 * poses[:, Y : X + 1] @ self._radians
        pairs = (ones * others.conj()).mul_(phasor(angle))
        weights = power(pairs).sqrt_() * self._band
        shifts = -((pairs.imag * self._band) @ self._radians.T) / 2
        down, across = self._radians
        yy, yx, xx = (weights @ torch.stack([down * down, down * across, across * across], 1)).T
        y, x = shifts.T
        solved = torch.stack([xx * y - yx * x, yy * x - yx * y], 1)
        return torch.clamp(solved / (yy * xx - yx * yx).clamp(min=1e-30)[:, None], -1, 1)

    def _outlined(self, light: Tensor, poses: Tensor) -> Tensor:
        """By adaptive moments: weighted by the Gaussian that fits, the variances are halved."""
        for _ in range(_MOMENT_STEPS):
            weights = self._distances(poses).mul_(-0.5).clamp_(min=-30).exp_().mul_(light)
            sums = weights @ self._powers.T
            y, x, yy, yx, xx = (sums[:, 1:] / sums[:, :1].clamp(min=1e-30)).T
            yy, xx = (2 * torch.stack([yy - y * y, xx - x * x])).clamp(
                _LEAST_VARIANCE, _MOST_VARIANCE
            )
            most = 0.97 * (yy * xx).sqrt()
            yx = (2 * (yx - y * x)).clamp(-most, most)
            poses = torch.stack([poses[:, DEFOCUS], y, x, yy, yx, xx], 1)
            poses[:, Y : X + 1].clamp_(-_MOST_SHIFT_PX, _MOST_SHIFT_PX)
        return poses

    def _outline(self, poses: Tensor, wider_px: float) -> Tensor:
        """1 on each swimmer, falling smoothly to 0 around it."""
        wider = poses.clone()
        wider[:, YY:] *= _OUTLINE_SIGMAS**2
        wider[:, YY::2] += wider_px**2
        return self._distances(wider).mul_(-3).add_(4.5).clamp_(min=-20).sigmoid_()

    def _distances(self, poses: Tensor) -> Tensor:
        """Of each pixel from each centre, squared, in that Gaussian's sigmas."""
        _, y, x, yy, yx, xx = poses.T
        a, b, c = torch.stack([xx, -yx, yy]) / (yy * xx - yx * yx)
        down, across = a * y + b * x, b * y + c * x
        terms = [y * down + x * across, -2 * down, -2 * across, a, 2 * b, c]
        return torch.stack(terms, 1) @ self._powers


def _core(patches: Tensor) -> Tensor:
    """The pixels that a swimmer in focus may cover, in one row."""
    return patches[:, _CORE, _CORE].flatten(1)


def _spectra(cores: Tensor) -> Tensor:
    patches = cores.new_zeros((len(cores), PATCH_PX, PATCH_PX))
    patches[:, _CORE, _CORE] = cores.view(-1, _CORE_PX, _CORE_PX)
    return fft.fft_(patches)
