"""From the field at the sample to the amplitudes on the sensor."""

from collections.abc import Callable

import torch

from unlensed.reconstruction import fft
from unlensed.reconstruction.compute import row_blocks
from unlensed.reconstruction.holography.measurement import Measurement, Plane
from unlensed.reconstruction.holography.padding import pad
from unlensed.reconstruction.holography.propagation import Propagator

_TINY = 1e-12


class ForwardModel:
    """The misfit f(x) = Σₖ ½‖ |Crop Pₖ x| − aₖ ‖² / K of a field x, held as (real, imaginary).

    x fills `grid`, with the sensor's first pixel over `corner`. What lies around the sensor is not
    measured, but its light reaches the sensor, so it is solved for too.
    """

    def __init__(
        self, measurement: Measurement, grid: tuple[int, int], corner: tuple[int, int]
    ) -> None:
        self.planes, self._shape, self._corner = measurement.planes, measurement.shape, corner
        self._grid = grid
        optics, device = measurement.optics, measurement.device
        propagator = Propagator(grid, optics, device, self._shape)
        down_um, right_um = (pixels * optics.pitch_um for pixels in corner)
        self.transfers = [
            propagator.transfer(
                plane.distance_um, (plane.shift_um[0] - down_um, plane.shift_um[1] - right_um)
            )
            for plane in self.planes
        ]
        self._spectrum, self._wave, self._sum = (fft.complex_zeros(grid, device) for _ in range(3))

    def crop(self, x: torch.Tensor) -> torch.Tensor:
        (top, left), (height, width) = self._corner, self._shape
        return x[:, top : top + height, left : left + width]

    def back_propagated(self) -> torch.Tensor:
        """The mean of the amplitudes, each taken back to the sample."""
        self._sum.zero_()
        for plane, transfer in zip(self.planes, self.transfers, strict=True):
            self._wave.copy_(pad(plane.amplitude, self._grid))
            self._gather(transfer, self._sum)
        return _as_planes(fft.ifft2_(self._sum)).contiguous() / len(self.planes)

    def descend_(
        self, x: torch.Tensor, pause: Callable[[], None], *, linear: bool = False
    ) -> torch.Tensor:
        """x ← x − ∇f(x). Returns the root-mean-square misfit before the step.

        With `linear`, the intensity is modelled as 1 + 2 Re(P (x − 1)), as for a weak object.
        """
        fft.fft2_(torch.complex(*x, out=self._spectrum))
        self._sum.zero_()
        squares = x.new_zeros(())
        for plane, transfer in zip(self.planes, self.transfers, strict=True):
            pause()
            squares += self._excess(plane, transfer, linear=linear)
            self._gather(transfer, self._sum)
        gradient = fft.ifft2_(self._sum)
        for part, change in zip(x, (gradient.real, gradient.imag), strict=True):
            part.sub_(change, alpha=1 / len(self.planes))
        return self._root_mean(squares)

    def project_(self, x: torch.Tensor, pause: Callable[[], None]) -> torch.Tensor:
        """One classic sweep: at each height, keep the phase and take the measured amplitude."""
        fft.fft2_(torch.complex(*x, out=self._spectrum))
        squares = x.new_zeros(())
        for plane, transfer in zip(self.planes, self.transfers, strict=True):
            pause()
            squares += self._excess(plane, transfer, linear=False)
            self._gather(transfer, self._spectrum, sign=-1)
        x.copy_(_as_planes(fft.ifft2_(self._spectrum)))
        return self._root_mean(squares)

    def _excess(self, plane: Plane, transfer: torch.Tensor, *, linear: bool) -> torch.Tensor:
        """Leaves in `_wave` the wave's excess over the measurement. Returns its sum of squares."""
        height, width = self._shape
        fft.ifft2_(torch.mul(self._spectrum, transfer, out=self._wave))
        self._wave[height:], self._wave[:, width:] = 0, 0
        squares = plane.amplitude.new_zeros(())
        for rows in row_blocks(plane.amplitude):
            wave, measured = self._wave[rows, :width], plane.amplitude[rows]
            if linear:
                excess = wave.real - (measured * measured + 1) / 2
                wave.copy_(excess)
            else:
                power = (wave.real * wave.real).addcmul_(wave.imag, wave.imag)
                modelled = power.add_(_TINY).sqrt_()
                excess = modelled - measured
                if plane.saturated is not None:
                    excess.masked_fill_(plane.saturated[rows] & (excess > 0), 0)
                share = torch.div(excess, modelled, out=modelled)
                wave.real.mul_(share)
                wave.imag.mul_(share)
            squares += excess.square_().sum()
        return squares

    def _gather(self, transfer: torch.Tensor, spectrum: torch.Tensor, sign: int = 1) -> None:
        """Take `_wave` back to the sample, and add it to a spectrum."""
        fft.fft2_(self._wave)
        for rows in row_blocks(spectrum):
            spectrum[rows].addcmul_(self._wave[rows], transfer[rows].conj(), value=sign)

    def _root_mean(self, squares: torch.Tensor) -> torch.Tensor:
        return (squares / (len(self.planes) * self._shape[0] * self._shape[1])).sqrt()


def _as_planes(field: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(field).permute(2, 0, 1)
