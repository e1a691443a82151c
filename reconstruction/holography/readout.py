"""From the light on the sensor to what its pixels read."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.geometry import FrameGeometry
from unlensed.reconstruction.holography.measurement import Measurement, Native, Plane
from unlensed.reconstruction.optics import Optics

_WIDTHS_A_SIGMA = 2 * math.sqrt(2 * math.log(2))  # of a Gaussian, at half its height
_HARMLESS_BLUR_PX = 0.25  # a disc so wide takes 2 % from the finest fringes
_MORE_TAPS, _MATCHED_BAND = 3, 0.45  # beyond the active area; in cycles a point


def blur_um(geometry: FrameGeometry, optics: Optics) -> float:
    """About how wide the source's size and bandwidth make a point, in the finest fringes."""
    sine = min(geometry.wavelength_um / optics.medium_index / (2 * optics.pitch_um), 0.7)
    spread_um = abs(geometry.distance_um) * sine / (1 - sine**2) ** 1.5
    return math.hypot(
        geometry.blur_um, 1.7 * spread_um * geometry.bandwidth_um / geometry.wavelength_um
    )


def is_blurred(measurement: Measurement, optics: Optics | None = None) -> bool:
    """Whether the source blurs any frame noticeably, on its own pixels or on those of `optics`."""
    optics = optics or measurement.optics
    widest_um = max(blur_um(plane.geometry, optics) for plane in measurement.planes)
    return widest_um > _HARMLESS_BLUR_PX * optics.pitch_um


def lit_share(measurement: Measurement) -> float:
    """Of a mosaic's pixels, those that saw the light. The rest are gaps."""
    first = measurement.planes[0]
    sites = (first.native or first).sites
    return 1.0 if sites is None else float(sites[:2, :2].sum()) / 4


def window_of(
    measurement: Measurement, upsample: int, grid: tuple[int, int]
) -> tuple[int, tuple[int, int]]:
    """The rim of points around the sensor whose light its pixels read, and the size with it."""
    optics, shape = measurement.optics, [n * upsample for n in measurement.shape]
    fine = optics.model_copy(update={"pitch_um": optics.pitch_um / upsample})
    widest_um = max(blur_um(plane.geometry, fine) for plane in measurement.planes)
    rim = math.ceil(widest_um / fine.pitch_um) + upsample + _MORE_TAPS
    rim = min(rim, *((whole - n) // 2 for whole, n in zip(grid, shape, strict=True)))
    sides = [n + 2 * rim for n in shape]
    if is_blurred(measurement, fine):
        sides = [min(fft.fast_size(n), whole) for n, whole in zip(sides, grid, strict=True)]
    return rim, (sides[0], sides[1])


def source_contrast(geometry: FrameGeometry, index: float, frequency: Tensor) -> Tensor:
    """The share of its contrast that a fringe keeps under a wide source of many wavelengths.

    The source is an even disc. Its spectrum is a Gaussian, which is exact for the fringes that the
    sample makes with the undisturbed light, and is taken to hold for the fainter ones too.
    """
    phase = (frequency * (math.pi * geometry.blur_um)).clamp_(min=1e-3)
    kept: Tensor = 2 * torch.special.bessel_j1(phase) / phase
    if geometry.bandwidth_um:
        wavelength_um = geometry.wavelength_um / index
        secant = (1 - (frequency * wavelength_um) ** 2).clamp_(min=1e-4).rsqrt_()
        share = geometry.bandwidth_um / geometry.wavelength_um / _WIDTHS_A_SIGMA
        radians = (secant - 1) * (2 * math.pi * share * geometry.distance_um / wavelength_um)
        kept *= radians.square_().div_(-2).clamp_(min=-30).exp_()
    return kept


def pixel_contrast(
    optics: Optics, upsample: int, grid: tuple[int, int], device: torch.device
) -> Tensor:
    """The share of its contrast that each fringe on the grid keeps in the pixels' active area."""
    width = upsample * _active_share(optics, upsample)
    cycles = (torch.fft.fftfreq(n, device=device) for n in grid)
    down, across = ((torch.sinc(each * width) / torch.sinc(each)).abs_() for each in cycles)
    return down[:, None] * across


def _active_share(optics: Optics, upsample: int) -> float:
    """Of the pitch. Whole pixels cannot hold what a smaller area would add."""
    return math.sqrt(optics.fill_factor) if upsample > 1 else 1.0


@dataclass(frozen=True)
class Axis:
    """A line of pixels over a line of finer points. Lengths are in points."""

    pixels: int
    points: int
    first: float
    """Where the first pixel's centre lies."""
    step: float
    width: float
    """Of a pixel's active area."""
    device: torch.device

    def read(self, light: Tensor) -> Tensor:
        """From (points, n) to (pixels, n)."""
        places, weights = self._taps
        return functional.embedding_bag(places, light, mode="sum", per_sample_weights=weights)

    def spread(self, values: Tensor) -> Tensor:
        """The adjoint of `read`, times the points to a pixel."""
        pixels, weights = self._adjoint_taps
        return functional.embedding_bag(pixels, values, mode="sum", per_sample_weights=weights)

    @cached_property
    def _count(self) -> int:
        start = self.first - (self.width - 1) / 2
        whole = self.width == self.step and not (self.step % 1 or start % 1)
        return math.ceil(self.width) + (0 if whole else _MORE_TAPS)

    @cached_property
    def _taps(self) -> tuple[Tensor, Tensor]:
        """Each point stands for the mean of the light around it, so whole ones count alike.

        Other weights are those whose response is nearest to the active area's over a point's own.
        """
        centres = self.first + self.step * self._range(self.pixels)
        places = (centres - self._count / 2).floor()[:, None] + 1 + self._range(self._count)
        cycles = (self._range(32) + 0.5) * (_MATCHED_BAND / 32)
        wanted = torch.sinc(self.width * cycles) / torch.sinc(cycles)
        care = 1 / (cycles + 0.05) ** 2
        apart = self._range(self._count)[:, None] - self._range(self._count)
        overlaps = (2 * math.pi * apart[..., None] * cycles).cos() @ care
        pulls = (2 * math.pi * (places - centres[:, None])[..., None] * cycles).cos()
        weights = torch.linalg.solve_ex(overlaps, (pulls @ (wanted * care)).T).result.T
        weights = weights / weights.sum(1, keepdim=True)
        return places.long().clamp_(0, self.points - 1), weights.float().contiguous()

    @cached_property
    def _adjoint_taps(self) -> tuple[Tensor, Tensor]:
        places, weights = self._taps
        points = self._range(self.points)[:, None]
        earliest = ((points - self._count / 2 - self.first) / self.step).ceil()
        pixels = (earliest + self._range(math.ceil(self._count / self.step))).long()
        within = pixels.clamp(0, self.pixels - 1)
        met = (places[within] == points[..., None]) & (within == pixels)[..., None]
        return within, (weights[within] * met).sum(2) * self.step

    def _range(self, count: int) -> Tensor:
        return torch.arange(count, dtype=torch.float64, device=self.device)


class Readout:
    """One frame's pixels, and how they see the intensity on a window of the model's grid.

    The source blurs that intensity, and each pixel takes its mean over the active area. The
    measurement's first pixel starts `rim` points into the window, and is `upsample` points wide.
    """

    def __init__(
        self,
        plane: Plane,
        optics: Optics,
        upsample: int,
        window: tuple[int, int],
        rim: int,
        *,
        raw: bool,
    ) -> None:
        self._window, device = window, plane.amplitude.device
        active, point_um = _active_share(optics, upsample), optics.pitch_um / upsample
        pixels, unseen = _pixels_of(plane, raw)
        step = pixels.step_px * upsample
        self._rows, self._columns = (
            Axis(count, points, rim + (first + 0.5) * upsample - 0.5, step, step * active, device)
            for count, points, first in zip(
                pixels.amplitude.shape, window, pixels.first_px, strict=True
            )
        )
        # Columns are read as the rows of the transpose, so all that follows is transposed.
        self._amplitude = pixels.amplitude.T.contiguous()
        self._saturated, self._unseen = (
            None if mask is None else mask.T.contiguous() for mask in (pixels.saturated, unseen)
        )
        self._blur: Tensor | None = None
        fine = optics.model_copy(update={"pitch_um": point_um})
        if blur_um(plane.geometry, fine) > _HARMLESS_BLUR_PX * point_um:
            down = torch.fft.fftfreq(window[0], point_um, device=device)[:, None]
            across = torch.fft.rfftfreq(window[1], point_um, device=device)
            self._blur = source_contrast(plane.geometry, optics.medium_index, down.hypot(across))

    def read(self, intensity: Tensor) -> Tensor:
        """What the frame would hold under this light, transposed."""
        return self._columns.read(self._rows.read(self._blurred(intensity)).T.contiguous())

    def excess(self, modelled: Tensor, *, squared: bool = False) -> Tensor:
        """Over the frame's amplitude or its square, where that is known."""
        excess = modelled - (self._amplitude.square() if squared else self._amplitude)
        if self._saturated is not None:
            excess.masked_fill_(self._saturated & (excess > 0), 0)
        return excess if self._unseen is None else excess.masked_fill_(self._unseen, 0)

    def spread(self, values: Tensor) -> Tensor:
        """From transposed pixels back to the window: the adjoint, times the points to a pixel."""
        return self._blurred(self._rows.spread(self._columns.spread(values).T.contiguous()))

    def _blurred(self, image: Tensor) -> Tensor:
        if self._blur is None:
            return image
        return fft.half_backward(fft.half_forward(image).mul_(self._blur), self._window)


def _pixels_of(plane: Plane, raw: bool) -> tuple[Native, Tensor | None]:
    """The pixels that lie within the measurement, and those of them that measured nothing."""
    if not (raw and (native := plane.native)):
        sites = plane.sites if raw else None
        unseen = plane.unseen if sites is None else ~sites
        if sites is not None and plane.unseen is not None:
            unseen = ~sites | plane.unseen
        return Native(plane.amplitude, plane.saturated, sites, (0, 0), 1), unseen
    step = native.step_px
    rows, columns = (
        slice(max(math.ceil(-first / step), 0), max(math.floor((n - 1 - first) / step) + 1, 0))
        for first, n in zip(native.first_px, plane.amplitude.shape, strict=True)
    )
    amplitude = native.amplitude[rows, columns]
    if not amplitude.numel():
        return _pixels_of(plane, raw=False)
    saturated, sites = (
        None if mask is None else mask[rows, columns] for mask in (native.saturated, native.sites)
    )
    first_px = native.first_px[0] + step * rows.start, native.first_px[1] + step * columns.start
    return Native(amplitude, saturated, sites, first_px, step), None if sites is None else ~sites
