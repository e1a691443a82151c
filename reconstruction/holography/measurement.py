"""A stack made ready for the solvers: clean amplitudes, and where each was taken.

Under a point source it is the stack that a plane wave would have made, on the first frame's pixels
as the sample sees them. For a wide cone, those pixels are projected.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from unlensed.reconstruction.core.compute import upload, zeros
from unlensed.reconstruction.core.defects import fill_from_neighbours_, stuck_pixels
from unlensed.reconstruction.core.saturation import saturated_colours, saturated_pixels
from unlensed.reconstruction.geometry import FrameGeometry, Tilt
from unlensed.reconstruction.holograms import Holograms, check_stack_size
from unlensed.reconstruction.holography.correction import SAMPLE_IN_BACKGROUND, Correction
from unlensed.reconstruction.holography.projection import Projection, rescaling_error_turns
from unlensed.reconstruction.holography.rescaling import first_px_of, nearest, rescaled
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor, Step, unwatched

MIN_SIDE_PX = 16
_HARMLESS_SATURATED, _MOST_SATURATED = 0.005, 0.25
_DARKEST_SHARE = 0.05
_CONTRAST_TILE_PX = 128
_HARMLESS_STRETCH_PX = 0.1  # from a frame's centre to its edge
_MOST_UNPROJECTED_TURNS = 4  # so far, a solver does better on the frames' own pixels


@dataclass(frozen=True)
class Native:
    """A frame on its own pixels, which hold detail that resampling loses."""

    amplitude: torch.Tensor
    saturated: torch.Tensor | None
    sites: torch.Tensor | None
    first_px: tuple[float, float]
    step_px: float
    """Its pixel (i, j) lies at first + step × (i, j) among the resampled pixels."""


@dataclass(frozen=True)
class Plane:
    amplitude: torch.Tensor
    """√I, with a mean square of 1."""
    geometry: FrameGeometry
    saturated: torch.Tensor | None = None
    """Where the true amplitude may be higher."""
    unseen: torch.Tensor | None = None
    """Where nothing was measured, as a more magnified frame ends there. It holds a smooth fill."""
    sites: torch.Tensor | None = None
    """The pixels of a mosaic that saw the light. The others are interpolated."""
    native: Native | None = None
    """If it was resampled to the first frame's magnification."""

    @property
    def distance_um(self) -> float:
        return self.geometry.distance_um

    @property
    def height_um(self) -> float:
        """The true distance from the sample, as the user knows it."""
        return self.geometry.true_um(self.distance_um)

    @property
    def shift_um(self) -> tuple[float, float]:
        return self.geometry.shift_um

    def moved(self, **changes: Any) -> "Plane":
        """With these fields of its geometry changed."""
        return replace(self, geometry=replace(self.geometry, **changes))

    def resampled(self, first_px: tuple[float, float], step_px: float) -> "Plane":
        """From pixels that lie at first + step × (i, j) to pixels at whole numbers."""
        intensity, unseen = rescaled(self.amplitude.square(), first_px, step_px)
        saturated = self.saturated
        return Plane(
            intensity.clamp_(min=0).sqrt_(),
            self.geometry,
            None if saturated is None else nearest(saturated, first_px, step_px),
            unseen,
            native=Native(self.amplitude, saturated, self.sites, first_px, step_px),
        )

    def projected(self, projection: Projection, step: float) -> "Plane":
        intensity, unseen = projection.projected(self.amplitude.square(), step)
        saturated = self.saturated
        if saturated is not None:
            saturated = projection.projected_mask(saturated, step)
        return Plane(intensity.clamp_(min=0).sqrt_(), self.geometry, saturated, unseen)

    def cut(self, rows: slice, columns: slice) -> "Plane":
        def part(image: torch.Tensor) -> torch.Tensor:
            return image[rows, columns]

        if native := self.native:
            top, left = native.first_px
            native = replace(
                native, first_px=(top - (rows.start or 0), left - (columns.start or 0))
            )
        return replace(self.changed(part, part), native=native)

    def changed(
        self,
        change: Callable[[torch.Tensor], torch.Tensor],
        change_mask: Callable[[torch.Tensor], torch.Tensor],
    ) -> "Plane":
        """Cut or binned."""
        masks = (self.saturated, self.unseen, self.sites)
        saturated, unseen, sites = (None if each is None else change_mask(each) for each in masks)
        return Plane(change(self.amplitude), self.geometry, saturated, unseen, sites)


@dataclass(frozen=True)
class Measurement:
    planes: tuple[Plane, ...]
    optics: Optics
    report: dict[str, object] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    """Why no result from these frames can be relied on."""
    advice: tuple[str, ...] = ()
    source: Optics | None = None
    """The bench's own optics, if it has a point source. `optics` are those that the sample sees."""
    projected: bool = False
    """Whether the frames are on the `Projection` of a wide cone."""
    sensed: "Measurement | None" = None
    """Before a point source's frames were resampled, so that other heights can start from it."""
    tilt: Tilt | None = None
    """Unless the sample is level. The planes' distances are those of its centre."""

    @classmethod
    def of(
        cls, holograms: Holograms, device: torch.device, monitor: Monitor = unwatched
    ) -> "Measurement":
        return cls.on_sensor(holograms, device, monitor).at_heights(holograms.distances_um)

    @classmethod
    def on_sensor(
        cls, holograms: Holograms, device: torch.device, monitor: Monitor = unwatched
    ) -> "Measurement":
        """As if nothing were magnified, for when the distances are not yet known."""
        if min(holograms.shape) < MIN_SIDE_PX:
            raise ValueError(f"this needs frames of at least {MIN_SIDE_PX} pixels each way")
        check_stack_size(len(holograms.frames), holograms.shape)
        correction = Correction(holograms, device)
        geometries = [
            replace(each, distance_um=distance_um, magnification=1.0, source_um=None)
            for each, distance_um in zip(holograms.geometries, holograms.distances_um, strict=True)
        ]
        sites = _lit_sites(holograms, device)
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
            planes.append(Plane(image, geometries[index], saturated, sites=sites))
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
        optics = holograms.optics
        source = optics if optics.source_distance_um else None
        return cls(tuple(planes), optics.at_sample(0), report, tuple(doubts), source=source)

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
        return [plane.height_um for plane in self.planes]

    def contrast(self) -> float:
        """The spread of the amplitude, apart from uneven light."""
        return float(self._tile_variances.mean().sqrt())

    def liveliest_part(self, side: int) -> tuple[slice, slice]:
        """The square with the most contrast."""
        variances = self._tile_variances
        tile = min(_CONTRAST_TILE_PX, *self.shape)
        span = [min(max(side // tile, 1), count) for count in variances.shape]
        scores = functional.avg_pool2d(variances[None], span, stride=1)[0]
        corner = divmod(int(scores.argmax()), scores.shape[1])
        top, left = (
            max(min(at * tile, n - side), 0) for at, n in zip(corner, self.shape, strict=True)
        )
        return slice(top, top + side), slice(left, left + side)

    def highest_contrast_part(self, side: int) -> "Measurement":
        return self.cut(*self.liveliest_part(side))

    def cut(self, rows: slice, columns: slice) -> "Measurement":
        planes = tuple(each.cut(rows, columns) for each in self.planes)
        source = self.source and self.source.cut(self.shape, rows, columns)
        part = replace(self, planes=planes, source=source, sensed=None)
        if not self.tilt:
            return part
        tilt, rise_um = self.tilt.for_part(self.shape, rows, columns, self.optics.pitch_um)
        return replace(part, tilt=tilt).at([each + rise_um for each in self.distances_um])

    def at_heights(self, heights_um: Sequence[float], *, wide: bool = False) -> "Measurement":
        """At these true distances from the sample, and so at the magnifications that they give.

        With `wide`, the frames are projected even if the cone does not need it at these heights.
        """
        if not (source := self.source):
            return self.at(heights_um)
        base, planes = self.sensed or self, []
        whole = base.planes[0].geometry.source_um is None
        wide |= rescaling_error_turns(source, self.shape, heights_um[0]) > _MOST_UNPROJECTED_TURNS
        wide = whole and (wide or self.projected)
        projection = Projection(source, self.shape, self.device) if wide else None
        optics = source.at_sample(heights_um[0])
        for plane, height_um in zip(base.planes, heights_um, strict=True):
            geometry = FrameGeometry.of(source.raised(height_um - heights_um[0]), height_um)
            step = source.magnification(heights_um[0]) / geometry.magnification
            step *= plane.geometry.magnification / base.planes[0].geometry.magnification
            geometry = replace(geometry, wavelength_um=plane.geometry.wavelength_um)
            plane = replace(plane, geometry=geometry)
            if projection:
                planes.append(plane.projected(projection, step))
            else:
                planes.append(_stretched(plane, step, source, optics))
        return replace(
            self,
            planes=tuple(planes),
            optics=optics,
            projected=wide or self.projected,
            sensed=base if whole else None,
        )

    def divide_by_light_(self, light: torch.Tensor) -> None:
        """By the amplitude of the light, which is given where the first frame has it."""
        source, first = self.source, self.planes[0].geometry
        vars(self).pop("_tile_variances", None)
        for plane in self.planes:
            step, own = first.magnification / plane.geometry.magnification, light
            # The beam keeps its size on a sensor that stands still, and else on the sample.
            on_sensor = source and source.moves == "sample"
            if source and on_sensor and step != 1:
                own = rescaled(light, first_px_of(self.shape, step, source), step)[0]
            plane.amplitude.div_(own)
            if native := plane.native:
                top, left = (-each / native.step_px for each in native.first_px)
                native.amplitude.div_(
                    light if on_sensor else nearest(light, (top, left), 1 / native.step_px)
                )

    def at(self, distances_um: Sequence[float]) -> "Measurement":
        pairs = zip(self.planes, distances_um, strict=True)
        return replace(self, planes=tuple(plane.moved(distance_um=z) for plane, z in pairs))

    def reversed(self) -> "Measurement":
        """The same frames, with their distances in the opposite order."""
        return self.at_heights(self.heights_um[::-1])

    def halved(self) -> "Measurement":
        """With pixels twice as wide. Fine fringes are filtered out first, or they would alias."""
        planes = (replace(each.changed(_halve, _halve_mask), sites=None) for each in self.planes)
        source = self.source and self.source.binned(2)
        optics = self.optics.binned(2)
        return replace(self, planes=tuple(planes), optics=optics, source=source, sensed=None)

    def spanning(self, count: int) -> "Measurement":
        """At most so many planes, spread from the nearest to the furthest."""
        ordered = sorted(self.planes, key=lambda plane: plane.distance_um)
        picks = np.unique(np.linspace(0, len(ordered) - 1, count).round().astype(int))
        return replace(self, planes=tuple(ordered[index] for index in picks), sensed=None)

    @cached_property
    def _tile_variances(self) -> torch.Tensor:
        tile = min(_CONTRAST_TILE_PX, *self.shape)
        rows, columns = (n // tile for n in self.shape)
        # Seven times as fast as `var`. Amplitudes are near 1, so little cancels.
        excess = self.planes[0].amplitude[: rows * tile, : columns * tile] - 1
        tiles = excess.reshape(rows, tile, columns, tile)
        means = tiles.mean(1).mean(2)
        return (tiles.square_().mean(1).mean(2) - means**2).clamp_(min=0)


def _stretched(plane: Plane, step: float, source: Optics, optics: Optics) -> Plane:
    """So many times as large about the source's axis. A slight stretch is taken as a shift."""
    shape, axis_um = plane.amplitude.shape, (source.axis_y_um, source.axis_x_um)
    if abs(step - 1) * max(shape) / 2 < _HARMLESS_STRETCH_PX:
        down, right = ((step - 1) * each * optics.pitch_um / source.pitch_um for each in axis_um)
        return plane.moved(shift_um=(down, right))
    return plane.resampled(first_px_of(shape, step, source), step)


def _lit_sites(holograms: Holograms, device: torch.device) -> torch.Tensor | None:
    if not (lit := holograms.lit_sites):
        return None
    (height, width), cell = holograms.shape, upload(np.array(lit).reshape(2, 2), device)
    return cell.repeat(height // 2 + 1, width // 2 + 1)[:height, :width]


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


def _halve_mask(mask: torch.Tensor) -> torch.Tensor:
    return functional.max_pool2d(mask[None].float(), 2)[0].bool()
