"""From the raw frames of a movie to the places of its swimmers."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core.compute import choose_device, upload
from unlensed.reconstruction.core.still_background import median_background, spread_over
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.correction import Correction
from unlensed.reconstruction.result import Monitor, Step, unwatched
from unlensed.reconstruction.tracking.finding import NEAREST_DEPTHS, Crowd, Finder
from unlensed.reconstruction.tracking.focusing import (
    ENERGY,
    SHARPNESS,
    STRENGTH,
    WIDTH_PER_SIGMA,
    XX,
    YX,
    YY,
)
from unlensed.reconstruction.tracking.shadow import Shadow
from unlensed.reconstruction.tracking.sharing import map_on_cores
from unlensed.reconstruction.tracking.volume import depth_per_px

WIDEST_PX, _LEAST_SIZE_PX, _LEAST_SIDE_PX = 8.0, 2.0, 32
_STEEPEST_SINE = 0.7
_DIMMEST = 0.1
_STILL_FRAMES = 21  # whose median adds 4 % to a frame's noise
_SHARED_PIXELS = 2_500_000
_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


class Locator:
    """Finds swimmers of about one size in frames that were taken like the one in `holograms`.

    Frames are binned until a swimmer is at most eight pixels wide. Unless `holograms` has a
    background, give it the `still_background` first.
    """

    def __init__(
        self,
        holograms: Holograms,
        range_um: tuple[float, float],
        size_um: float,
        faintest: float = 0.2,
        device: str | torch.device = "auto",
    ) -> None:
        self._device, self._range_um = choose_device(device), range_um
        self._correction, self._shape = Correction(holograms, self._device), holograms.shape
        self._shadow = shadow = Shadow(holograms.optics, holograms.shape, range_um)
        size_px = size_um / shadow.pixel_um
        least, most = binnings(shadow)
        self._binning = min(max(math.ceil(size_px / WIDEST_PX - 1e-9), least), most)
        height, width = (n // self._binning for n in holograms.shape)
        optics = shadow.plane.binned(self._binning)
        size_px = max(size_px / self._binning, _LEAST_SIZE_PX)
        self._finder = Finder(
            (height, width),
            optics,
            shadow.plane_range_um,
            size_px,
            faintest,
            self._device,
            is_confined=shadow.is_too_near(size_um),
        )
        self._background = torch.ones((height, width), device=self._device)

    def intensity(self, pixels: np.ndarray) -> Tensor:
        """A raw frame, corrected and binned."""
        self._correction.apply_(image := self._correction.counts(pixels), 0)
        return functional.avg_pool2d(image[None], self._binning)[0] if self._binning > 1 else image

    def still_background(
        self, read: Callable[[int], np.ndarray], count: int, monitor: Monitor = unwatched
    ) -> np.ndarray:
        """The median intensity of a movie's frames, less any that are black or damaged.

        That holds a trace of slow swimmers, so it is taken again with them taken out.
        """

        numbers = np.linspace(0, count - 1, min(count, _STILL_FRAMES)).round().astype(int).tolist()

        def plain(place: int) -> np.ndarray:
            try:
                return self.intensity(read(numbers[place])).cpu().numpy()
            except ValueError:
                return self._background.cpu().numpy()

        def emptied(intensity: np.ndarray) -> np.ndarray:
            image = upload(intensity, self._device)
            _, swimmers = self._finder.glance(self._contrast(image))
            return (image - swimmers * self._background).cpu().numpy()

        self.use_background(median_background(plain, len(numbers)))
        places = spread_over(len(numbers), self._background.nbytes)
        cleaned = []
        for intensity in self.each(emptied, map(plain, places)):
            cleaned.append(intensity)
            monitor(Step(len(cleaned) / len(places)))
        return median_background(cleaned.__getitem__, len(cleaned))

    def each(self, work: Callable[[_Item], _Value], frames: Iterable[_Item]) -> Iterator[_Value]:
        """Map work that uses this locator over frames: several at once, where that is faster."""
        is_small = self._device.type == "cpu" and self._background.numel() <= _SHARED_PIXELS
        return map_on_cores(work, frames) if is_small else map(work, frames)

    def use_background(self, intensity: np.ndarray) -> None:
        self._background = upload(intensity, self._device)

    def locate(self, pixels: np.ndarray) -> np.ndarray:
        """The swimmers of a raw frame, as rows of `SIGHTING`."""
        return self.locate_in(self.intensity(pixels))

    def locate_in(self, intensity: Tensor) -> np.ndarray:
        return self._sightings(self._finder.find(self._contrast(intensity)))[0]

    def glance(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The plainest swimmers, and the energy that each scatters, in the sensor's pixels."""
        crowd, _ = self._finder.glance(self._contrast(self.intensity(pixels)))
        sightings, within = self._sightings(crowd)
        return sightings, crowd.fits[within, ENERGY] * self._binning**2

    def _contrast(self, intensity: Tensor) -> Tensor:
        contrast = (intensity - self._background) / self._background.clamp(min=_DIMMEST)
        return contrast - contrast.mean()

    def _sightings(self, crowd: Crowd) -> tuple[np.ndarray, np.ndarray]:
        """Of those that lie over the frame and within the range, and which those are."""
        shadow, places_px = self._shadow, (crowd.places_px + 0.5) * self._binning - 0.5
        places_um, pixels_um = shadow.in_the_sample(places_px, self._finder.depths_um(crowd))
        yy, yx, xx = crowd.fits[:, [YY, YX, XX]].T
        mean, split = (yy + xx) / 2, np.hypot((yy - xx) / 2, yx)
        axes_um = (
            WIDTH_PER_SIGMA * np.sqrt([mean + split, mean - split]) * self._binning * pixels_um
        )
        rows = np.column_stack([places_um, *axes_um, crowd.fits[:, [STRENGTH, SHARPNESS]]])
        within = ((places_px > -0.5) & (places_px < np.subtract(self._shape, 0.5))).all(1)
        within &= (places_um[:, 2] >= self._range_um[0]) & (places_um[:, 2] <= self._range_um[1])
        return rows[within], within


def binnings(shadow: Shadow) -> tuple[int, int]:
    """The least and the most.

    Behind a lens, pixels may be far finer than anything that light can carry. Pixels that are too
    coarse cannot tell the range from the sensor's own plane.
    """
    plane, (near_um, far_um) = shadow.plane, shadow.plane_range_um
    least = math.ceil(plane.medium_wavelength_um / (2 * _STEEPEST_SINE * plane.pitch_um))
    if min(shadow.shape) < least * _LEAST_SIDE_PX:
        raise ValueError(
            f"tracking needs frames of at least {least * _LEAST_SIDE_PX} pixels each way"
        )
    if far_um <= (nearest_um := NEAREST_DEPTHS * depth_per_px(plane.binned(least))):
        raise ValueError(
            f"these pixels tell no depths within {nearest_um:.3g} µm; check the range and its units"
        )
    depths = (near_um + far_um) / 2 * plane.medium_wavelength_um / (2 * plane.pitch_um**2)
    most = min(math.isqrt(int(depths / (4 * NEAREST_DEPTHS))), min(shadow.shape) // _LEAST_SIDE_PX)
    return least, max(most, least)
