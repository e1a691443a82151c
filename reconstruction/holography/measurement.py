"""A stack made ready for the solvers: clean amplitudes, and where each was taken."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from unlensed.reconstruction.core.compute import zeros
from unlensed.reconstruction.core.defects import fill_from_neighbours_, stuck_pixels
from unlensed.reconstruction.core.saturation import saturated_colours, saturated_pixels
from unlensed.reconstruction.geometry import FrameGeometry
from unlensed.reconstruction.holograms import Holograms, check_stack_size
from unlensed.reconstruction.holography.correction import SAMPLE_IN_BACKGROUND, Correction
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Step, unwatched

MIN_SIDE_PX = 16
_HARMLESS_SATURATED, _MOST_SATURATED = 0.005, 0.25
_DARKEST_SHARE = 0.05
_CONTRAST_TILE_PX = 128


@dataclass(frozen=True)
class Plane:
    amplitude: torch.Tensor
    """√I, with a mean square of 1."""
    geometry: FrameGeometry
    saturated: torch.Tensor | None = None
    """Where the true amplitude may be higher."""
    unseen: torch.Tensor | None = None
    """Where nothing was measured, as a more magnified frame ends there. It holds a smooth fill."""

    @property
    def distance_um(self) -> float:
        return self.geometry.distance_um

    @property
    def shift_um(self) -> tuple[float, float]:
        return self.geometry.shift_um

    def moved(self, **changes: Any) -> "Plane":
        """With these fields of its geometry changed."""
        return replace(self, geometry=replace(self.geometry, **changes))


@dataclass(frozen=True)
class Measurement:
    planes: tuple[Plane, ...]
    optics: Optics
    report: dict[str, object] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    """Why no result from these frames can be relied on."""
    advice: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, holograms: Holograms, device: torch.device, monitor: Monitor = unwatched
    ) -> "Measurement":
        if min(holograms.shape) < MIN_SIDE_PX:
            raise ValueError(f"this needs frames of at least {MIN_SIDE_PX} pixels each way")
        check_stack_size(len(holograms.frames), holograms.shape)
        correction = Correction(holograms, device)
        geometries = holograms.geometries
        means = []
        planes = []
        for index, pixels in enumerate(holograms.frames):
            monitor(Step(0))
            image = correction.counts(pixels)
            if not index:
                darkest, brightest = (zeros(image.shape, device).copy_(image) for _ in range(2))
            else:
                darkest.clamp_(max=image)
                brightest.clamp_(min=image)
            if holograms.bayer or pixels.ndim == 3:
                saturated = saturated_colours(pixels, device)
            else:
                saturated = saturated_pixels(image)
            planes.append(Plane(image, geometries[index], saturated))
            means.append(correction.apply_(image, index))
        stuck, clipped = stuck_pixels(darkest, brightest), []
        spoiled = any(correction.background_holds_sample(plane.amplitude) for plane in planes)
        doubts = [SAMPLE_IN_BACKGROUND] * spoiled
        for number, plane in enumerate(planes, 1):
            monitor(Step(0))
            fill_from_neighbours_(plane.amplitude, stuck)
            plane.amplitude.clamp_(min=0).sqrt_()
            clipped.append(_count_saturated(plane, stuck, number))
        _check_distinct(holograms, means)
        if (share := max(clipped) / darkest.numel()) > _HARMLESS_SATURATED:
            doubts.append(f"{share:.1%} of a frame is saturated. Lower the exposure.")
        brightness = [round(mean / means[0], 4) for mean in means]
        report: dict[str, object] = {
            "brightness": brightness,
            "stuck_pixels": len(stuck),
            "saturated_pixels": clipped,
        }
        if correction.gains:
            report["pixel_gains"] = correction.gains
        return cls(tuple(planes), holograms.optics, report, tuple(doubts))

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.planes[0].amplitude.shape
        return height, width

    @property
    def device(self) -> torch.device:
        return self.planes[0].amplitude.device

    @property
    def distances_um(self) -> list[float]:
        return [plane.distance_um for plane in self.planes]

    @property
    def heights_um(self) -> list[float]:
        """The planes' true distances from the sample, as the user knows them."""
        return [plane.distance_um * plane.geometry.magnification for plane in self.planes]

    def contrast(self) -> float:
        """The spread of the amplitude, apart from uneven light."""
        return float(self._tile_variances().mean().sqrt())

    def liveliest_part(self, side: int) -> tuple[slice, slice]:
        """The square with the most contrast."""
        variances = self._tile_variances()
        tile = min(_CONTRAST_TILE_PX, *self.shape)
        span = [min(max(side // tile, 1), count) for count in variances.shape]
        scores = functional.avg_pool2d(variances[None], span, stride=1)[0]
        corner = divmod(int(scores.argmax()), scores.shape[1])
        top, left = (
            max(min(at * tile, n - side), 0) for at, n in zip(corner, self.shape, strict=True)
        )
        return slice(top, top + side), slice(left, left + side)

    def highest_contrast_part(self, side: int) -> "Measurement":
        part = self.liveliest_part(side)
        planes = (
            replace(
                each,
                amplitude=each.amplitude[part],
                saturated=None if each.saturated is None else each.saturated[part],
            )
            for each in self.planes
        )
        return replace(self, planes=tuple(planes))

    def at(self, distances_um: Sequence[float]) -> "Measurement":
        pairs = zip(self.planes, distances_um, strict=True)
        return replace(self, planes=tuple(plane.moved(distance_um=z) for plane, z in pairs))

    def focused_at(self, distance_um: float) -> "Measurement":
        first_um = self.planes[0].distance_um
        return self.at([each - first_um + distance_um for each in self.distances_um])

    def reversed(self) -> "Measurement":
        """The same frames, with their distances in the opposite order."""
        return self.at(self.distances_um[::-1])

    def halved(self) -> "Measurement":
        """With pixels twice as wide. Fine fringes are filtered out first, or they would alias."""
        planes = (
            replace(each, amplitude=_halve(each.amplitude), saturated=_halve_mask(each.saturated))
            for each in self.planes
        )
        return replace(self, planes=tuple(planes), optics=self.optics.binned(2))

    def spanning(self, count: int) -> "Measurement":
        """At most so many planes, spread from the nearest to the furthest."""
        ordered = sorted(self.planes, key=lambda plane: plane.distance_um)
        picks = np.unique(np.linspace(0, len(ordered) - 1, count).round().astype(int))
        return replace(self, planes=tuple(ordered[index] for index in picks))

    def _tile_variances(self) -> torch.Tensor:
        tile = min(_CONTRAST_TILE_PX, *self.shape)
        return self.planes[0].amplitude.unfold(0, tile, tile).unfold(1, tile, tile).var((2, 3))


def _count_saturated(plane: Plane, stuck: torch.Tensor, number: int) -> int:
    """Hot pixels have been filled in, so they are no longer among them."""
    if plane.saturated is None:
        return 0
    plane.saturated.view(-1)[stuck] = False
    count = int(plane.saturated.count_nonzero())
    if (share := count / plane.saturated.numel()) > _MOST_SATURATED:
        raise ValueError(f"{share:.0%} of frame {number} is saturated; lower the exposure")
    return count


def _check_distinct(holograms: Holograms, means: list[float]) -> None:
    frames, distances_um = holograms.frames, holograms.distances_um
    for one, other in combinations(range(len(frames)), 2):
        if means[one] < _DARKEST_SHARE * means[other] or means[other] < _DARKEST_SHARE * means[one]:
            darker = one if means[one] < means[other] else other
            raise ValueError(f"frame {darker + 1} is nearly black beside the others; leave it out")
        if (
            means[one] == means[other]
            and distances_um[one] != distances_um[other]
            and np.array_equal(frames[one], frames[other])
            and np.ptp(frames[one])
        ):
            raise ValueError(
                f"frames {one + 1} and {other + 1} are the same picture, but their distances differ"
            )


def _halve(image: torch.Tensor) -> torch.Tensor:
    height, width = (n // 2 for n in image.shape)
    even = image[None, None, : 2 * height, : 2 * width]
    return functional.interpolate(even, (height, width), mode="bicubic", antialias=True)[0, 0]


def _halve_mask(mask: torch.Tensor | None) -> torch.Tensor | None:
    return None if mask is None else functional.max_pool2d(mask[None].float(), 2)[0].bool()
