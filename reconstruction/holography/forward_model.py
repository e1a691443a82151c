"""From the field at the sample to the amplitudes on the sensor."""

import math
from collections.abc import Callable

import torch

from unlensed.reconstruction import fft
from unlensed.reconstruction.compute import row_blocks
from unlensed.reconstruction.holography.measurement import Measurement, Plane
from unlensed.reconstruction.holography.padding import pad
from unlensed.reconstruction.holography.propagation import Propagator, padded_shape

MOST_BINNING = 8
_TINY = 1e-12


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
        self.planes, self._shape, self._corner = measurement.planes, measurement.shape, corner
        self._grid = grid
        optics, device = measurement.optics, measurement.device
        propagator = Propagator(grid, optics, device, self._shape)
        down_um, right_um = (pixels * optics.pitch_um for pixels in corner)
        self.transfers = []
        for plane in self.planes:
            pause()
            shift_um = plane.shift_um[0] - down_um, plane.shift_um[1] - right_um
            self.transfers.append(propagator.transfer(plane.distance_um, shift_um))
        self._pause, self._tiny = pause, torch.full((), _TINY, device=device)
        self._spectrum, self._wave, self._sum = (fft.complex_zeros(grid, device) for _ in range(3))

    def crop(self, x: torch.Tensor) -> torch.Tensor:
        (top, left), (height, width) = self._corner, self._shape
        return x[:, top : top + height, left : left + width]

    def back_propagated(self) -> torch.Tensor:
        """The mean of the amplitudes, each taken back to the sample."""
        self._sum.zero_()
        for plane, transfer in zip(self.planes, self.transfers, strict=True):
            self._pause()
            fft.fft_(self._wave.copy_(pad(plane.amplitude, self._grid)))
            self._gather(transfer, self._sum)
        return _as_planes(fft.ifft_(self._sum)).contiguous() / len(self.planes)

    def descend_(self, x: torch.Tensor, *, linear: bool = False) -> torch.Tensor:
        """x ← x − ∇f(x). Returns the root-mean-square misfit before the step.

        With `linear`, the intensity is modelled as 1 + 2 Re(P (x − 1)), as for a weak object.
        """
        fft.fft_(torch.complex(*x, out=self._spectrum))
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
        fft.fft_(torch.complex(*x, out=self._spectrum))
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
        self._pause()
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


def layout(measurement: Measurement) -> tuple[tuple[int, int], tuple[int, int]]:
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


def _as_planes(field: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(field).permute(2, 0, 1)
