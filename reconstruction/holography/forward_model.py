"""From the field at the sample to the amplitudes on the sensor."""

import math
from collections.abc import Callable

import torch
from torch.nn import functional

from unlensed.reconstruction.core import fft, spectral
from unlensed.reconstruction.core.compute import row_blocks, zeros
from unlensed.reconstruction.holography.measurement import Measurement, Plane
from unlensed.reconstruction.holography.padding import pad
from unlensed.reconstruction.holography.propagation import Propagator, padded_shape

Layout = tuple[tuple[int, int], tuple[int, int]]
MOST_BINNING = 8
_TINY = 1e-12
_NOISE_ROWS = 64
_NOISE_A_MEDIAN_STEP = 1 / (2 * 0.6745 * 2**0.5)  # of amplitude, for steps of intensity


class ForwardModel:
    """The misfit f(x) = Σₖ ½‖ |Crop Pₖ x| − aₖ ‖² / K of a field x, held as (real, imaginary).

    x fills `grid`, with the sensor's first pixel over `corner`. What lies around the sensor is not
    measured, but its light reaches the sensor, so it is solved for too. `pause` is called before
    the work on each plane, and may raise to cancel it.
    """

    def __init__(
        self,
        measurement: Measurement,
        grid: tuple[int, int],
        corner: tuple[int, int],
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        self.planes, self._shape, self.corner = measurement.planes, measurement.shape, corner
        self.measurement, self.grid = measurement, grid
        optics, device = measurement.optics, measurement.device
        propagators = {}
        for wavelength_um in {plane.geometry.wavelength_um for plane in self.planes}:
            lit = optics.model_copy(update={"wavelength_um": wavelength_um})
            propagators[wavelength_um] = Propagator(grid, lit, device, self._shape)
        # Each wave is moved so that the sensor lies in the grid's corner.
        self._shifts_px = [
            (down_um / optics.pitch_um - corner[0], right_um / optics.pitch_um - corner[1])
            for down_um, right_um in (plane.shift_um for plane in self.planes)
        ]
        self.transfers = []
        for plane, (down, right) in zip(self.planes, self._shifts_px, strict=True):
            pause()
            shift_um = down * optics.pitch_um, right * optics.pitch_um
            propagator = propagators[plane.geometry.wavelength_um]
            self.transfers.append(propagator.transfer(plane.distance_um, shift_um))
        self.pause, self._tiny = pause, torch.full((), _TINY, device=device)
        self._spectrum, self._wave, self._sum = (fft.complex_zeros(grid, device) for _ in range(3))

    @property
    def sensor(self) -> tuple[slice, slice]:
        (top, left), (height, width) = self.corner, self._shape
        return slice(top, top + height), slice(left, left + width)

    def crop(self, x: torch.Tensor) -> torch.Tensor:
        return x[:, *self.sensor]

    def back_propagated(self) -> torch.Tensor:
        """The mean of the amplitudes, each taken back to the sample."""
        self._sum.zero_()
        for plane, transfer in zip(self.planes, self.transfers, strict=True):
            self.pause()
            fft.fft_(self._wave.copy_(pad(plane.amplitude, self.grid)))
            self._gather(transfer, self._sum)
        return _as_planes(fft.ifft_(self._sum)).contiguous() / len(self.planes)

    def spectrum_of(self, x: torch.Tensor) -> torch.Tensor:
        """It holds until the model is next given a field."""
        return fft.fft_(torch.complex(*x, out=self._spectrum))

    def lack(self, index: int) -> torch.Tensor:
        """The intensity of one frame that the last field given leaves unexplained, on the grid."""
        self.pause()
        plane, (height, width) = self.planes[index], self._shape
        fft.ifft_(torch.mul(self._spectrum, self.transfers[index], out=self._wave), axes=(0,))
        lack = zeros(self.grid, self._wave.device)
        top, left = (
            min(max(-round(shift), 0), whole - n)
            for shift, whole, n in zip(self._shifts_px[index], self.grid, self._shape, strict=True)
        )
        seen = lack[top : top + height, left : left + width]
        for rows in row_blocks(plane.amplitude):
            lines = fft.ifft_(self._wave[rows], axes=(1,))[:, :width]
            part = torch.mul(plane.amplitude[rows], plane.amplitude[rows], out=seen[rows])
            part.addcmul_(lines.real, lines.real, value=-1).addcmul_(
                lines.imag, lines.imag, value=-1
            )
            if plane.saturated is not None:
                part.masked_fill_(plane.saturated[rows] & (part < 0), 0)
        return lack

    def misfit_and_noise(self, lack: torch.Tensor) -> torch.Tensor:
        """The root mean square of the amplitude's misfit, and the part of that which is white."""
        some = lack[self.sensor][:: max(self._shape[0] // _NOISE_ROWS, 1)]
        return torch.stack([some.std() / 2, some.diff().abs().median() * _NOISE_A_MEDIAN_STEP])

    def noise_of(self, x: torch.Tensor) -> float:
        self.spectrum_of(x)
        return float(self.misfit_and_noise(self.lack(0))[1])

    def modulate_(self, x: torch.Tensor, index: int, exponent: torch.Tensor) -> None:
        """Change the last field given, x, so that its wave at one height gains exp(exponent).

        The exponent is complex, on any cells that cover the grid.
        """
        self.pause()
        transfer, (down, across) = self.transfers[index], self._shifts_px[index]
        fy, fx = (
            torch.fft.fftfreq(n, whole / n, device=x.device)
            for n, whole in zip(exponent.shape, self.grid, strict=True)
        )
        moved = fft.forward(exponent) * spectral.phasor(
            -2 * math.pi * (fy[:, None] * down + fx * across)
        )
        fft.ifft_(spectral.resized(moved, self.grid, out=self._sum.zero_()))
        self.pause()
        fft.ifft_(torch.mul(self._spectrum, transfer, out=self._wave))
        for rows in row_blocks(self._wave):
            self._wave[rows] *= spectral.phasor(
                self._sum[rows].imag, self._sum[rows].real.exp()
            ).sub_(1)
        self.pause()
        fft.fft_(self._wave)
        self._gather(transfer, self._spectrum)
        x.copy_(_as_planes(fft.ifft_(self._spectrum)))

    def descend_(self, x: torch.Tensor, *, linear: bool = False) -> torch.Tensor:
        """x ← x − ∇f(x). Returns the root-mean-square misfit before the step.

        With `linear`, the intensity is modelled as 1 + 2 Re(P (x − 1)), as for a weak object.
        """
        self.spectrum_of(x)
        self._sum.zero_()
        squares = x.new_zeros(())
        for plane, transfer in zip(self.planes, self.transfers, strict=True):
            squares += self._excess(plane, transfer, linear=linear)
            self._gather(transfer, self._sum)
        gradient = fft.ifft_(self._sum)
        for part, change in zip(x, (gradient.real, gradient.imag), strict=True):
            part.sub_(change, alpha=1 / len(self.planes))
        return self._root_mean(squares)

    def project_(self, x: torch.Tensor) -> torch.Tensor:
        """One classic sweep: at each height, keep the phase and take the measured amplitude."""
        self.spectrum_of(x)
        squares = x.new_zeros(())
        for plane, transfer in zip(self.planes, self.transfers, strict=True):
            squares += self._excess(plane, transfer, linear=False)
            self._gather(transfer, self._spectrum, sign=-1)
        x.copy_(_as_planes(fft.ifft_(self._spectrum)))
        return self._root_mean(squares)

    def _excess(self, plane: Plane, transfer: torch.Tensor, *, linear: bool) -> torch.Tensor:
        """Leaves in `_wave` the spectrum of the wave's excess over the measurement.

        Returns its sum of squares. Rows are transformed, compared and transformed back while they
        are in the cache.
        """
        self.pause()
        height, width = self._shape
        fft.ifft_(torch.mul(self._spectrum, transfer, out=self._wave), axes=(0,))
        squares = plane.amplitude.new_zeros(())
        for rows in row_blocks(plane.amplitude):
            lines, measured = fft.ifft_(self._wave[rows], axes=(1,)), plane.amplitude[rows]
            lines[:, width:] = 0
            real, imaginary = lines.real[:, :width], lines.imag[:, :width]
            if linear:
                excess = real - (measured * measured + 1) / 2
                lines[:, :width] = excess
            else:
                modelled = (
                    torch.addcmul(self._tiny, real, real).addcmul_(imaginary, imaginary).sqrt_()
                )
                excess = modelled - measured
                if plane.saturated is not None:
                    excess.masked_fill_(plane.saturated[rows] & (excess > 0), 0)
                share = torch.div(excess, modelled, out=modelled)
                real *= share
                imaginary *= share
            squares += torch.dot(excess.view(-1), excess.view(-1))
            fft.fft_(lines, axes=(1,))
        self._wave[height:] = 0
        fft.fft_(self._wave, axes=(0,))
        return squares

    def _gather(self, transfer: torch.Tensor, spectrum: torch.Tensor, sign: int = 1) -> None:
        """Take the spectrum in `_wave` back to the sample, and add it to another."""
        for rows in row_blocks(spectrum):
            spectrum[rows].addcmul_(self._wave[rows], transfer[rows].conj(), value=sign)

    def _root_mean(self, squares: torch.Tensor) -> torch.Tensor:
        return (squares / (len(self.planes) * self._shape[0] * self._shape[1])).sqrt()


def layout(measurement: Measurement) -> Layout:
    """The grid, and the sensor's corner on it. Both stay whole numbers at every binning."""
    furthest_um = max(abs(plane.distance_um) for plane in measurement.planes)
    drift_um = max(abs(shift) for plane in measurement.planes for shift in plane.shift_um)
    spare = MOST_BINNING + math.ceil(drift_um / measurement.optics.pitch_um)
    height, width = measurement.shape
    grid = padded_shape((height + spare, width + spare), measurement.optics, furthest_um)
    top, left = (
        (whole - n) // (2 * MOST_BINNING) * MOST_BINNING
        for whole, n in zip(grid, (height, width), strict=True)
    )
    return grid, (top, left)


def binned_layout(place: Layout, binning: int) -> Layout:
    (height, width), (top, left) = place
    return (height // binning, width // binning), (top // binning, left // binning)


def _as_planes(field: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(field).permute(2, 0, 1)


def averaged(image: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    """On fewer pixels that cover the same area."""
    return functional.interpolate(image[None, None], shape, mode="bilinear", antialias=True)[0, 0]


def enlarged(x: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    return x if x.shape[1:] == shape else functional.interpolate(x[None], shape, mode="bicubic")[0]
