"""Finding the swimmers in one hologram, the strongest first.

Those found so far are taken out of the hologram, with their twin images, and the rest is searched
again. That uncovers faint and hidden ones, and lets each be placed as if it were alone.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.compute import upload
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.tracking.focusing import (
    COLUMNS,
    DEFOCUS,
    IMAGINARY,
    REAL,
    SHARPNESS,
    STRENGTH,
    XX,
    YX,
    YY,
    Focuser,
    X,
    Y,
)
from unlensed.reconstruction.tracking.volume import PATCH_PX, Volume, depth_per_px

# These were tuned on simulated dark discs and clear domes at five pitches, 30 in 320² pixels.
_SEARCHES = 3
_LEAST_SHARPNESS = (0.5, 1.0), (0.7, 0.3)
"""At these shares of a typical strength, clear of the noise. A strong blur is two in line."""
_CLEAR_OF_NOISE = 2.5
# A peak waits for the next search if it is this faint beside the strongest of all, or within so
# many sizes of a stronger one, as it may be that one's ring, twin or blur.
_SEARCH_SHARE, _SEARCH_APART = 0.25, 2.5
# What is left of a swimmer once it is taken out stays under this share of it.
_LEFT_OVER = 0.2
# Two within so many sigmas sideways and depths of field are one.
_SAME_SIGMAS, _SAME_DEPTHS = 1.5, 5
# In pure noise, the scan's highest peak is about five times its median, in intensity.
_OVER_NOISE, _NOISE_CELL_PX, _LEAST_STRENGTH = 6.0, 12, 1e-3
_BEYOND_DEPTHS = 20
NEAREST_DEPTHS = 3
"""Within so many depths of field of the sensor, every fringe is as sharp as a swimmer."""
_PIXELS_PER_SWIMMER, _BATCH = 400, 256


@dataclass(frozen=True)
class Crowd:
    """Swimmers, each in a patch of one slab."""

    slabs: np.ndarray
    centres: np.ndarray
    """Of the patches, as (y, x) in whole pixels."""
    bars: np.ndarray
    """The strength that each must have to stand out from the noise."""
    fits: np.ndarray
    """As `Focuser` gives them."""

    def __len__(self) -> int:
        return len(self.slabs)

    def __getitem__(self, chosen: np.ndarray) -> "Crowd":
        return Crowd(*(values[chosen] for values in vars(self).values()))

    def __add__(self, other: "Crowd") -> "Crowd":
        return Crowd(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def places_px(self) -> np.ndarray:
        return np.asarray(self.centres + self.fits[:, [Y, X]])

    @property
    def typical_strength(self) -> float:
        """Weighted by energy, so that many faint false peaks do not lower it."""
        strengths = self.fits[:, STRENGTH].astype(float)
        return float((strengths**3).sum() / max((strengths**2).sum(), 1e-30))

    @property
    def are_real(self) -> np.ndarray:
        """A swimmer that lingered is in the background, and leaves its negative when it goes.

        That is brighter than the light itself or, if it is clear, the opposite of the others.
        """
        waves = self.fits[:, REAL] + 1j * self.fits[:, IMAGINARY]
        brightness = np.cos(np.angle(waves))
        likeness = np.cos(np.angle(waves) - np.angle((waves * abs(waves)).sum()))
        return np.asarray((brightness < 0.5) & ((likeness > -0.5) | (brightness < -0.5)))


_NOBODY = Crowd(np.empty(0, int), np.empty((0, 2), int), np.empty(0), np.empty((0, COLUMNS), "f4"))


class Finder:
    """For frames of one shape under a plane wave, with swimmers a few pixels wide.

    A contrast is a frame over its background, less 1.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        optics: Optics,
        range_um: tuple[float, float],
        size_px: float,
        faintest: float,
        device: torch.device,
        *,
        is_confined: bool = False,
    ) -> None:
        """If `is_confined`, every swimmer is taken to lie within the range."""
        near_um = max(range_um[0], min(2 * NEAREST_DEPTHS * depth_per_px(optics), range_um[1] / 2))
        self._volume = Volume(shape, optics, (near_um, range_um[1]), size_px, device)
        self._focuser = Focuser(optics, size_px, self._volume.scan_filter((PATCH_PX, PATCH_PX)))
        self._size_px, self._faintest, self._unit_um = size_px, faintest, depth_per_px(optics)
        beyond_um = min(_BEYOND_DEPTHS * self._unit_um, near_um / 2)
        beyond_um = -self._unit_um if is_confined else beyond_um
        self._limits_um = np.array([near_um - beyond_um, range_um[1] + beyond_um])
        self._no_waves = torch.zeros((0, PATCH_PX, PATCH_PX), dtype=torch.complex64, device=device)

    def find(self, contrast: Tensor) -> Crowd:
        crowd, waves, left = _NOBODY, self._no_waves, contrast
        for search in range(_SEARCHES + 1):
            spectrum = self._volume.spectrum(left)
            new = self._peaks(spectrum, crowd) if search < _SEARCHES else _NOBODY
            crowd, waves, has_grown = self._fitted(spectrum, crowd, waves, new)
            if not has_grown:
                break
            left = contrast - self._hologram(crowd, waves)
        return crowd[crowd.are_real]

    def glance(self, contrast: Tensor) -> tuple[Crowd, Tensor]:
        """The plainest swimmers, after one search, and the contrast that they make."""
        spectrum = self._volume.spectrum(contrast)
        crowd, waves, _ = self._fitted(
            spectrum, _NOBODY, self._no_waves, self._peaks(spectrum, _NOBODY)
        )
        if not len(real := np.flatnonzero(crowd.are_real)):
            return _NOBODY, torch.zeros_like(contrast)
        return crowd[real], self._hologram(crowd[real], waves[self._up(real)])

    def depths_um(self, crowd: Crowd) -> np.ndarray:
        return np.asarray(self._volume.middles_um[crowd.slabs] + crowd.fits[:, DEFOCUS])

    def _up(self, values: np.ndarray) -> Tensor:
        return upload(np.ascontiguousarray(values), self._volume.device)

    def _hologram(self, crowd: Crowd, waves: Tensor) -> Tensor:
        return self._volume.hologram(fft.backward(waves.clone()), crowd.slabs, crowd.centres)

    def _fitted(
        self, spectrum: Tensor, known: Crowd, waves: Tensor, new: Crowd
    ) -> tuple[Crowd, Tensor, bool]:
        """All that hold up, the spectra of their waves, and whether to search again.

        `spectrum` is of what the known ones leave unexplained.
        """
        volume, focuser, crowd = self._volume, self._focuser, known + new
        if not len(crowd):
            return crowd, waves, False
        patches = fft.fft_(volume.patches(spectrum, crowd.slabs, crowd.centres))
        patches[: len(known)] += waves
        poses = [self._up(known.fits[:, :STRENGTH])] if len(known) else []
        bounds = self._up(self._bounds(crowd))
        if len(new):
            poses += map(
                focuser.first_poses, *(x[len(known) :].split(_BATCH) for x in (patches, bounds))
            )
        found = map(focuser.fit, *(x.split(_BATCH) for x in (patches, torch.cat(poses), bounds)))
        on_device, swimmers = map(torch.cat, zip(*found, strict=True))
        fits = on_device.cpu().numpy()
        # One that was found from a neighbouring slab moves to its own.
        moves = (fits[:, DEFOCUS] / volume.slab_um).round().astype(int)
        slabs = (crowd.slabs + moves).clip(0, len(volume.middles_um) - 1)
        fits[:, DEFOCUS] -= (slabs - crowd.slabs) * volume.slab_um
        crowd = Crowd(slabs, crowd.centres, crowd.bars, fits)
        if not len(kept := np.flatnonzero(self._hold_up(crowd))):
            return _NOBODY, self._no_waves, False
        waves = focuser.defocused(swimmers[self._up(kept)], self._up(fits[kept, DEFOCUS]))
        added = crowd[kept].are_real & (kept >= len(known))
        centres = crowd.centres[kept]
        in_frame = ((centres >= 0) & (centres < volume.shape)).all(1)
        return crowd[kept], waves, not len(known) or bool((added & in_frame).any())

    def _bounds(self, crowd: Crowd) -> np.ndarray:
        """As `Focuser` takes them. One that lies beyond the range must be found beyond it."""
        room_px = np.minimum(crowd.centres, self._volume.shape - crowd.centres)
        reach_px = np.maximum(self.depths_um(crowd) / self._unit_um, 1)
        limits_um = self._limits_um - self._volume.middles_um[crowd.slabs, None]
        return np.column_stack([room_px / reach_px[:, None], limits_um]).astype(np.float32)

    def _peaks(self, spectrum: Tensor, known: Crowd) -> Crowd:
        volume = self._volume
        light, slabs = volume.scan(spectrum)
        bars = _OVER_NOISE * _noise(light, *np.ceil(volume.shape / volume.scan_px).astype(int))
        faintest = max(self._faintest * known.typical_strength, _LEAST_STRENGTH)
        least = (_SEARCH_SHARE**2 * light.max()).clamp(min=faintest**2)
        around = light
        for axis in 0, 1:
            around = around.maximum(around.roll(1, axis)).maximum(around.roll(-1, axis))
        y, x = ((light >= around) & (light > bars.clamp(min=least))).nonzero().T
        found = torch.stack([slabs[y, x], y, x, bars[y, x].sqrt(), light[y, x].sqrt()], 1)
        peaks = found.cpu().numpy()
        peaks = peaks[np.argsort(-peaks[:, 4])][: np.prod(volume.grid) // _PIXELS_PER_SWIMMER]
        beyond = np.subtract(volume.grid, volume.shape) // 2
        centres = ((peaks[:, 1:3] * volume.scan_px).round().astype(int) + beyond) % volume.grid
        fits = np.zeros((len(peaks), COLUMNS), np.float32)
        fits[:, STRENGTH] = peaks[:, 4]
        new = Crowd(peaks[:, 0].astype(int), centres - beyond, peaks[:, 3], fits)
        new = new[~_are_left_over(new, known)]
        pairs = KDTree(new.centres).query_pairs(
            _SEARCH_APART * self._size_px, output_type="ndarray"
        )
        return new[np.delete(np.arange(len(new)), pairs[:, 1])]

    def _hold_up(self, crowd: Crowd) -> np.ndarray:
        """Which are strong and sharp enough, and not part of a stronger one."""
        places, strengths = crowd.places_px, crowd.fits[:, STRENGTH]
        strong = np.maximum(crowd.typical_strength, _CLEAR_OF_NOISE * crowd.bars)
        least = np.interp(strengths / strong, *_LEAST_SHARPNESS)
        kept = (crowd.fits[:, SHARPNESS] > least) & (strengths > 0.8 * crowd.bars)
        depths = self.depths_um(crowd) / self._unit_um
        kept &= depths > NEAREST_DEPTHS
        kept &= strengths > self._faintest * crowd[kept].typical_strength
        pairs = KDTree(places).query_pairs(PATCH_PX / 3, output_type="ndarray")
        swapped = strengths[pairs[:, 0]] < strengths[pairs[:, 1]]
        strong, weak = np.where(swapped[:, None], pairs[:, ::-1], pairs).T
        same = _sigmas(crowd.fits[strong], places[weak] - places[strong], 0.5) < _SAME_SIGMAS
        same &= abs(depths[weak] - depths[strong]) < _SAME_DEPTHS
        kept[weak[same & kept[strong]]] = False
        return np.asarray(kept)


def _noise(light: Tensor, height: int, width: int) -> Tensor:
    """The scan's level around each place, and no less than over the frame as a whole."""
    logs = light[None, None].clamp(min=1e-20).log()
    cells = functional.avg_pool2d(logs, _NOISE_CELL_PX, ceil_mode=True)
    cells = functional.avg_pool2d(cells, 3, 1, 1, count_include_pad=False).exp()
    around = functional.interpolate(cells, light.shape, mode="bilinear")[0, 0]
    return around.clamp(min=light[:height:2, :width:2].median())


def _are_left_over(new: Crowd, known: Crowd) -> np.ndarray:
    """Which peaks may be no more than what is left of a known swimmer."""
    places = known.places_px
    pairs = KDTree(new.centres).sparse_distance_matrix(
        KDTree(places), PATCH_PX / 3, output_type="ndarray"
    )
    peak, other = pairs["i"], pairs["j"]
    near = _sigmas(known.fits[other], new.centres[peak] - places[other], 2) < 2.5
    near &= abs(new.slabs[peak] - known.slabs[other]) <= 1
    faint = new.fits[peak, STRENGTH] < _LEFT_OVER * known.fits[other, STRENGTH]
    return np.isin(np.arange(len(new)), peak[near & faint])


def _sigmas(fits: np.ndarray, apart: np.ndarray, wider_px: float) -> np.ndarray:
    """How far these offsets reach, in the sigmas of each swimmer's Gaussian once it is widened."""
    yy, yx, xx = fits[:, YY] + wider_px**2, fits[:, YX], fits[:, XX] + wider_px**2
    y, x = apart.T
    return np.asarray(np.sqrt((xx * y * y - 2 * yx * y * x + yy * x * x) / (yy * xx - yx * yx)))
