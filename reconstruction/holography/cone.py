"""From the field that a plane wave's optics find under a point source to the sample itself.

Projected frames of a wide cone focus everywhere at one distance, but with coma, which grows in
proportion to the distance from the axis. Such a fault only stretches the spectrum, so it is undone
there. The stretch, and the phase that is left on the axis, come from tracing each ray exactly.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft
from unlensed.reconstruction.core.spectral import as_planes, phasor
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.projection import Projection, is_wide, sampled
from unlensed.reconstruction.holography.propagation import Propagator
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Reconstruction

_RIM_PX = 32
_STEEPEST_SINE, _NUDGE = 0.95, 1e-5


def on_sample(result: Reconstruction, measurement: Measurement) -> Reconstruction:
    """A method's last step: a result for this whole measurement, at the sample's true scale."""
    if not (source := measurement.source):
        return result
    result = replace(result, pitch_um=result.pitch_um or measurement.optics.pitch_um)
    pitch_um = source.pitch_um * measurement.shape[0] / result.shape[0]
    optics, planes = source.model_copy(update={"pitch_um": pitch_um}), result.planes
    distance_um = measurement.heights_um[0]
    if not measurement.projected:
        if not is_wide(optics, result.shape, distance_um):
            return result
        planes = _as_if_projected(planes, optics, distance_um)
    cone = Cone(optics, distance_um, Projection(optics, result.shape, planes.device))
    return replace(result, planes=cone.on_sample(planes))


def _as_if_projected(planes: Tensor, optics: Optics, distance_um: float) -> Tensor:
    """Sent to the sensor, projected there and sent back, on a grid that holds all its light."""
    (_, height, width), mean = planes.shape, planes.mean((1, 2), keepdim=True)
    margin = optics.margin_px(distance_um, max(height, width))
    top, left = ((fft.fast_size(n + 2 * margin) - n) // 2 for n in (height, width))
    planes = functional.pad(planes - mean, (left, left, top, top))
    grid = height + 2 * top, width + 2 * left
    propagator = Propagator(grid, optics.at_sample(distance_um), planes.device)
    transfer = propagator.transfer(distance_um / optics.magnification(distance_um))

    def sent(planes: Tensor) -> Tensor:
        field = fft.ifft_(fft.fft_(torch.complex(*planes)).mul_(transfer))
        return as_planes(field)

    planes = Projection(optics, grid, planes.device).drawn_in(sent(planes))
    transfer.conj_physical_()
    return sent(planes)[:, top : top + height, left : left + width] + mean


class Cone:
    """A wide cone through a sample at one distance from the sensor."""

    def __init__(self, optics: Optics, distance_um: float, projection: Projection) -> None:
        self._optics, self._distance_um, self._projection = optics, distance_um, projection
        height, width = (fft.fast_size(n + _RIM_PX) for n in projection.shape)
        self._grid = height, width
        self._places, self._factors = self._stretch()
        # Twice as fine, to be interpolated.
        self._spectrum = fft.complex_zeros((2 * height, 2 * width), projection.device)

    def on_sample(self, planes: Tensor) -> Tensor:
        """From the real and imaginary parts of the field that projected frames refocus to."""
        (height, width), mean = self._projection.shape, planes.mean((1, 2), keepdim=True)
        field = torch.complex(*(planes - mean))
        # Alternate signs bring the zero frequency to the middle.
        field[1 - height // 2 % 2 :: 2].neg_()
        field[:, 1 - width // 2 % 2 :: 2].neg_()
        spectrum = self._spectrum.zero_()
        for rows, to_rows in _halves(height):
            for columns, to_columns in _halves(width):
                spectrum[to_rows, to_columns] = field[rows, columns]
            fft.fft_(spectrum[to_rows], axes=(1,))
        parts = as_planes(fft.fft_(spectrum, axes=(0,)))
        field = fft.ifft_(torch.complex(*sampled(parts, self._places)).mul_(self._factors))
        planes = torch.stack([field.real[:height, :width], field.imag[:height, :width]])
        return self._projection.flattened(planes).add_(mean)

    def _stretch(self) -> tuple[Tensor, Tensor]:
        """Where each of the sample's frequencies lies in the field's spectrum, and its factor."""
        projection, optics = self._projection, self._optics
        wavelength_px = optics.medium_wavelength_um / optics.at_sample(self._distance_um).pitch_um
        counts = [torch.arange(n, device=projection.device) for n in self._grid]
        fy, fx = (at[: len(at) // 2 + 1].double() / len(at) for at in counts)
        sine = torch.hypot(fy[:, None], fx).mul_(wavelength_px).clamp_(_NUDGE, _STEEPEST_SINE)
        seen, turns = self._traced(sine)
        ratio, slope = seen / sine, (self._traced(sine + _NUDGE)[0] - seen) / _NUDGE
        # It keeps the light's power. Steeper rays than those of the finest fringes are dropped.
        gain = (ratio * slope).clamp_(min=0).sqrt_() * (slope > 0) * (sine < _STEEPEST_SINE)
        rows, columns = (at.minimum(len(at) - at) for at in counts)
        ratio, turns, gain = (
            each.float()[rows][:, columns] for each in (ratio, turns.frac_(), 2 * gain)
        )
        fy, fx = (torch.fft.fftfreq(n, device=projection.device) for n in self._grid)
        places = []
        for f, whole, n, centre_px in zip(
            (fy[:, None], fx), self._grid, projection.shape, projection.centre_px, strict=True
        ):
            # The transform counts from the middle pixel, and the result from the first.
            turns.addcmul_(ratio - 1, f, value=centre_px + n // 2 - (n - 1) / 2).add_(f * (n // 2))
            places.append((ratio * (2 * f)).add_(0.5 / whole))
        return torch.stack(places[::-1], 2), phasor(turns.mul_(-2 * math.pi), gain)

    def _traced(self, sine: Tensor) -> tuple[Tensor, Tensor]:
        """The ray that leaves the sample on the axis with this sine.

        Returns the sine that its projected fringes seem to have, and the turns by which a plane
        wave's optics then fall short.
        """
        source_um, distance_um = self._optics.source_distance_um, self._distance_um
        assert source_um
        magnification = self._optics.magnification(distance_um)
        secant = (1 - sine**2).rsqrt_()
        aside_um = distance_um * sine * secant
        direct_um = (aside_um**2 + source_um**2).sqrt_()
        widening = direct_um * (direct_um + source_um) / (2 * source_um**2)
        seen = (sine - aside_um / direct_um) * magnification * widening
        projected_um = 2 * (source_um - distance_um) * aside_um / (source_um + direct_um)
        true_um = distance_um * (secant - 1) - (direct_um - source_um) - seen * projected_um
        plain_um = distance_um / magnification * ((1 - seen**2).clamp_(min=0).sqrt_() - 1)
        return seen, (true_um - plain_um) / self._optics.medium_wavelength_um


def _halves(count: int) -> list[tuple[slice, slice]]:
    """Where the two halves of a line go, on a periodic grid that starts at its middle."""
    middle = count // 2
    return [(slice(middle), slice(-middle, None)), (slice(middle, None), slice(count - middle))]
