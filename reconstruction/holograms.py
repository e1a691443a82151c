"""What a holographic method is given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from unlensed.reconstruction.core.binning import binned
from unlensed.reconstruction.core.colours import LitPixels
from unlensed.reconstruction.core.pixels import check_image, one_channel
from unlensed.reconstruction.geometry import LEVEL, FrameGeometry, Tilt
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.optics import MAX_DISTANCE_UM, MAX_FRAME_PIXELS, Optics
from unlensed.reconstruction.result import Focus, Monitor

MAX_STACK_FRAMES, MAX_STACK_PIXELS = 200, 1_000_000_000


@dataclass(frozen=True)
class Holograms:
    """Raw frames of one sample, (y, x) or (y, x, RGB), each with its distance from it."""

    frames: Sequence[np.ndarray]
    distances_um: Sequence[float]
    optics: Optics
    dark: np.ndarray | None = None
    background: np.ndarray | None = None
    bayer: str | None = None
    """The colours of the top left four pixels, such as RGGB, if these are raw mosaics."""
    black_level: float = 0.0
    """What a pixel reads in the dark. A `dark` frame holds it already, and so replaces it."""
    wavelengths_um: Sequence[float] | None = None
    """One for each frame, if they differ. The result's phase is at the wavelength of `optics`."""
    tilt: Tilt | None = None
    """If it is known, and need not be found. The distances are those of the frames' centre."""

    mode: ClassVar[str] = "holography"
    noun: ClassVar[str] = "holograms"

    def __post_init__(self) -> None:
        if len(self.distances_um) != len(self.frames) or not len(self.frames):
            raise ValueError(f"{len(self.distances_um)} distances for {len(self.frames)} frames")
        if not all(abs(distance) <= MAX_DISTANCE_UM for distance in self.distances_um):
            raise ValueError(f"a distance is not within {MAX_DISTANCE_UM / 1e6:g} m")
        if (wavelengths_um := self.wavelengths_um) is not None:
            if len(wavelengths_um) != len(self.frames):
                raise ValueError(f"{len(wavelengths_um)} wavelengths for {len(self.frames)} frames")
            for each in set(wavelengths_um):
                Optics(**dict(self.optics) | {"wavelength_um": each})
        for index, distance_um in enumerate(self.distances_um):
            self.optics_of(index).magnification(distance_um)  # refuses a sample behind the source
        if self.tilt and not (self.tilt.slope <= 1 and math.isfinite(self.tilt.offset_um)):
            raise ValueError(f"a tilt is a pair of slopes of up to 45°, not {tuple(self.tilt)}")
        if not math.isfinite(self.black_level):
            raise ValueError(f"the black level is {self.black_level}")
        images = {f"frame {number}": frame for number, frame in enumerate(self.frames, 1)}
        for name, image in (images | {"dark": self.dark, "background": self.background}).items():
            if image is None:
                continue
            check_image(name, image)
            if image.shape[:2] != self.shape:
                raise ValueError(
                    f"{name} has the shape {image.shape[:2]}, and frame 1 {self.shape}"
                )
        if not 0 < self.shape[0] * self.shape[1] <= MAX_FRAME_PIXELS:
            raise ValueError(f"a frame has 1 to {MAX_FRAME_PIXELS:,} pixels, not {self.shape}")

    @staticmethod
    def default_method(frame_count: int) -> str:
        return "multi-height" if frame_count > 1 else "asm"

    @property
    def shape(self) -> tuple[int, int]:
        return self.frames[0].shape[0], self.frames[0].shape[1]

    @property
    def geometries(self) -> list[FrameGeometry]:
        """Each frame's, as stated. Methods refine the distances and find the shifts."""
        return [FrameGeometry.of(self.optics_of(k), z) for k, z in enumerate(self.distances_um)]

    @property
    def sample_pitch_um(self) -> float:
        """The first frame's pitch as the sample sees it, which is a result's unless upsampled."""
        return self.optics.pitch_um / self.optics.magnification(self.distances_um[0])

    @property
    def margin_px(self) -> int:
        """How far around a part the frames hold light that passed through that part."""
        most, distances_um = max(self.shape), enumerate(self.distances_um)
        spread = max(self.optics_of(k).margin_px(abs(z), most) for k, z in distances_um)
        scales = [each.magnification for each in self.geometries]
        stretch = max(abs(scale / scales[0] - 1) for scale in scales)
        off_axis = (
            max(abs(self.optics.axis_y_um), abs(self.optics.axis_x_um)) / self.optics.pitch_um
        )
        return min(spread + math.ceil(stretch * (off_axis + most / 2)), most)

    def optics_of(self, index: int) -> Optics:
        """With this frame's own wavelength, and its own distance from the source."""
        optics = self.optics.raised(self.distances_um[index] - self.distances_um[0])
        if self.wavelengths_um is None:
            return optics
        return optics.in_light(self.wavelengths_um[index])

    def only(self, index: int) -> "Holograms":
        return replace(
            self,
            frames=[self.frames[index]],
            distances_um=[self.distances_um[index]],
            optics=self.optics_of(index),
            wavelengths_um=None,
        )

    def focused_at(self, distance_um: float) -> "Holograms":
        """With the first frame at this distance, and the others as far from it as before."""
        shift_um = distance_um - self.distances_um[0]
        return replace(self, distances_um=[each + shift_um for each in self.distances_um])

    def search_focus(
        self,
        range_um: tuple[float, float] | None,
        metric: FocusMetric,
        device: str,
        monitor: Monitor,
    ) -> Focus:
        from unlensed.reconstruction.holography.focus import autofocus  # imports torch

        return autofocus(self, range_um, metric=metric, device=device, monitor=monitor)

    def cut(self, rows: slice, columns: slice, binning: int = 1) -> "Holograms":
        """A part. It must start on even pixels if this is a mosaic.

        Colours are merged only for binning, as their mean hides that one of them is saturated.
        """
        part = self._changed(lambda image: image[rows, columns])
        optics = self.optics.cut(self.shape, rows, columns)
        if binning > 1:
            optics = optics.cut(part.shape, *(slice(n - n % binning) for n in part.shape))
            part = part.in_one_channel()._changed(lambda image: binned(image, binning))
        part = replace(part, optics=optics.binned(binning))
        if not self.tilt or self.tilt == LEVEL:
            return part
        tilt, rise_um = self.tilt.for_part(self.shape, rows, columns, self.sample_pitch_um)
        first = self.geometries[0]
        return replace(part, tilt=tilt).focused_at(first.true_um(first.distance_um + rise_um))

    def in_one_channel(self) -> "Holograms":
        return replace(self._changed(self.intensity), bayer=None)

    def intensity(self, image: np.ndarray) -> np.ndarray:
        """A frame or a reference as (y, x), from the pixels of a colour sensor that are lit."""
        return self._lit.merged(image) if self._lit else one_channel(image)

    @property
    def lit_sites(self) -> tuple[bool, ...] | None:
        """Which of a mosaic's four sites see the light, unless all do."""
        lit = tuple(map(bool, self._lit.weights)) if self.bayer and self._lit else ()
        return None if all(lit) else lit

    @cached_property
    def _lit(self) -> LitPixels | None:
        if not (self.bayer or self.frames[0].ndim == 3):
            return None
        return LitPixels.of(self.frames[0], self.dark, self.black_level)

    def _changed(self, change: Callable[[np.ndarray], np.ndarray]) -> "Holograms":
        dark, background = (None if x is None else change(x) for x in (self.dark, self.background))
        return replace(
            self, frames=list(map(change, self.frames)), dark=dark, background=background
        )


def fits_one_stack(count: int, shape: tuple[int, int]) -> bool:
    return count <= MAX_STACK_FRAMES and count * shape[0] * shape[1] <= MAX_STACK_PIXELS


def check_stack_size(count: int, shape: tuple[int, int]) -> None:
    if not fits_one_stack(count, shape):
        raise ValueError(
            f"a stack has at most {MAX_STACK_FRAMES} frames and {MAX_STACK_PIXELS:,} pixels, "
            f"not {count} frames of {shape[1]} × {shape[0]}"
        )
