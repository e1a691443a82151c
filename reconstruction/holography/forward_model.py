"""From the field at the sample to the amplitudes on the sensor."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.core import fft, spectral
from unlensed.reconstruction.core.compute import row_blocks, zeros
from unlensed.reconstruction.core.spectral import as_planes, power
from unlensed.reconstruction.geometry import FrameGeometry
from unlensed.reconstruction.holography.dispersion import Dispersion
from unlensed.reconstruction.holography.measurement import Measurement
from unlensed.reconstruction.holography.padding import pad
from unlensed.reconstruction.holography.propagation import Propagator, padded_shape
from unlensed.reconstruction.holography.readout import Readout, is_blurred, window_of
from unlensed.reconstruction.holography.tilt import Tilting

Layout = tuple[tuple[int, int], tuple[int, int]]
MOST_BINNING = 8
_TINY = 1e-12
_DARKEST = 1e-3  # interpolation can overshoot into negative light
_NOISE_ROWS = 64
_NOISE_A_MEDIAN_STEP = 1 / (2 * 0.6745 * 2**0.5)  # of amplitude, for steps of intensity


class ForwardModel:
    """The misfit f(x) = Σₖ ½‖ √(Sₖ |Pₖ xₖ|²) − aₖ ‖² / K of a field x, held as (real, imaginary).

    xₖ is x at frame k's wavelength, Pₖ takes it to that frame's height and shift, and Sₖ is the
    frame's `Readout`, which for a sharp source and whole pixels only cuts out the sensor.

    x fills `grid`, with `upsample` points to a pixel each way, and the sensor's first over
    `corner`. What lies around the sensor is not measured, but its light reaches the sensor, so it
    is solved for too. With `raw`, frames count as they were read, with nothing interpolated.
    `pause` is called before the work on each plane, and may raise to cancel it.
    """

    def __init__(
        self,
        measurement: Measurement,
        grid: tuple[int, int],
        corner: tuple[int, int],
        pause: Callable[[], None] = lambda: None,
        *,
        upsample: int = 1,
        raw: bool = False,
    ) -> None:
        self.corner, self.grid, self.pause, self.upsample = corner, grid, pause, upsample
        optics, device = measurement.optics, measurement.device
        self.optics = optics.model_copy(update={"pitch_um": optics.pitch_um / upsample})
        """With the pitch of the grid."""
        self.shape = measurement.shape[0] * upsample, measurement.shape[1] * upsample
        """Of the sensor, in the grid's points."""
        self._rim, self._window, self._raw = 0, self.shape, raw
        self._reads_points = not (raw or upsample > 1 or is_blurred(measurement))
        if not self._reads_points:
            self._rim, self._window = window_of(measurement, upsample, grid)
            self._intensity = zeros(self._window, device)
        self.read(measurement)
        self._ratios = [optics.wavelength_um / each.geometry.wavelength_um for each in self.planes]
        self.transfers = [fft.complex_zeros(grid, device) for _ in self.planes]
        self.place([plane.geometry for plane in self.planes])
        self._tilting: Tilting | None = None
        if measurement.tilt:
            top, left = (at + (n - 1) / 2 for at, n in zip(corner, self.shape, strict=True))
            self._tilting = Tilting(measurement.tilt, grid, (top, left), self.optics, device)
        self._tiny = torch.full((), _TINY, device=device)
        self._spectrum, self._wave, self._sum = (fft.complex_zeros(grid, device) for _ in range(3))
        self._lacking: int | None = None
        """The frame whose wave `lack` has left in `_wave`, complete in the window's rows."""

    def read(self, measurement: Measurement) -> None:
        """Take other frames, of the same optics and geometry."""
        self.measurement, self.planes = measurement, measurement.planes
        self.readouts = [
            Readout(
                plane, measurement.optics, self.upsample, self._window, self._rim, raw=self._raw
            )
            for plane in (() if self._reads_points else self.planes)
        ]

    def place(self, geometries: Sequence[FrameGeometry]) -> None:
        """Put the frames at these heights and shifts."""
        pitch_um, device, self.geometries = (
            self.optics.pitch_um,
            self.measurement.device,
            geometries,
        )
        propagators = {}
        for wavelength_um in {each.wavelength_um for each in geometries}:
            lit = self.optics.in_light(wavelength_um)
            propagators[wavelength_um] = Propagator(self.grid, lit, device, self.shape)
        # Each wave is moved so that the window lies in the grid's corner.
        self._shifts_px = [
            [
                um / pitch_um + self._rim - at
                for um, at in zip(each.shift_um, self.corner, strict=True)
            ]
            for each in geometries
        ]
        for each, (down, right), out in zip(
            geometries, self._shifts_px, self.transfers, strict=True
        ):
            self.pause()
            shift_um = down * pitch_um, right * pitch_um
            propagators[each.wavelength_um].transfer(each.distance_um, shift_um, out)

    @property
    def sensor(self) -> tuple[slice, slice]:
        (top, left), (height, width) = self.corner, self.shape
        return slice(top, top + height), slice(left, left + width)

    @property
    def step(self) -> float:
        """The longest that is safe. Shorter wavelengths answer more strongly to the phase."""
        return min(len(self._ratios) / sum(ratio**2 for ratio in self._ratios), 1)

    def crop(self, x: Tensor) -> Tensor:
        return x[:, *self.sensor]

    def back_propagated(self) -> Tensor:
        """The mean of the amplitudes, each taken back to the sample. For whole pixels only."""
        self._lacking = None
        for index, (plane, transfer) in enumerate(zip(self.planes, self.transfers, strict=True)):
            self.pause()
            padded = pad(plane.amplitude, self.grid)
            self._wave.copy_(padded.roll((self._rim,) * 2, (0, 1)) if self._rim else padded)
            _times_conjugate(fft.fft_(self._wave), transfer, self._sum, add=index > 0)
        field = as_planes(self.to_field_(self._sum))
        return torch.mul(field, 1 / len(self.planes), out=field.new_empty(field.shape))

    def spectrum_of(self, x: Tensor) -> Tensor:
        """It holds until the model is next given a field."""
        self._lacking = None
        return self.to_spectrum_(torch.complex(*x, out=self._spectrum))

    def to_spectrum_(self, field: Tensor) -> Tensor:
        """From the complex field on the sample to the spectrum that the transfers act on."""
        return fft.fft_(self._tilting.levelled_(field) if self._tilting else field)

    def to_field_(self, spectrum: Tensor) -> Tensor:
        """The inverse of `to_spectrum_`, and its adjoint."""
        field = fft.ifft_(spectrum)
        return self._tilting.tilted_(field) if self._tilting else field

    def lit_as(self, index: int, spectrum: Tensor) -> Tensor:
        """The same sample's spectrum at one frame's wavelength."""
        if (ratio := self._ratios[index]) == 1:
            return spectrum
        return self.to_spectrum_(Dispersion(self.to_field_(spectrum.clone())).field(ratio))

    def excess(self, index: int, lit: Tensor) -> Tensor:
        """Of the amplitude over one frame's, for a spectrum at its wavelength. For raw frames."""
        self.pause()
        self._send(lit, index)
        return self.readouts[index].excess(self._read(index).sqrt_())

    def lack(self, index: int) -> Tensor:
        """The intensity of one frame that the last field given leaves unexplained, on the grid.

        For whole pixels only.
        """
        self.pause()
        plane, (height, width) = self.planes[index], self.shape
        self._send(self.lit_as(index, self._spectrum), index)
        lack = zeros(self.grid, self._wave.device)
        top, left = (
            min(max(self._rim - round(shift), 0), whole - n)
            for shift, whole, n in zip(self._shifts_px[index], self.grid, self.shape, strict=True)
        )
        seen = lack[top : top + height, left : left + width]
        blurred = self._read(index).T if self.readouts else None
        for rows in row_blocks(plane.amplitude):
            part = torch.mul(plane.amplitude[rows], plane.amplitude[rows], out=seen[rows])
            if blurred is None:
                part -= power(fft.ifft_(self._wave[rows], axes=(1,))[:, :width])
            else:
                part -= blurred[rows]
            if plane.saturated is not None:
                part.masked_fill_(plane.saturated[rows] & (part < 0), 0)
            if plane.unseen is not None:
                part.masked_fill_(plane.unseen[rows], 0)
        self._lacking = index
        return lack

    def misfit_and_noise(self, lack: Tensor) -> Tensor:
        """The root mean square of the amplitude's misfit, and the part of that which is white."""
        some = lack[self.sensor][:: max(self.shape[0] // _NOISE_ROWS, 1)]
        return torch.stack([some.std() / 2, some.diff().abs().median() * _NOISE_A_MEDIAN_STEP])

    def noise_of(self, x: Tensor) -> float:
        self.spectrum_of(x)
        return float(self.misfit_and_noise(self.lack(0))[1])

    def modulate_(self, x: Tensor, index: int, exponent: Tensor) -> None:
        """Change the last field given, x, so that its wave at one height gains exp(exponent).

        The exponent is complex, on any cells that cover the grid. It saves a transform if that
        height's `lack` was the last thing asked for.
        """
        self.pause()
        transfer, (down, across) = self.transfers[index], self._shifts_px[index]
        if self._ratios[index] != 1:
            propagator = Propagator(self.grid, self.optics, x.device, self.shape)
            shift_um = down * self.optics.pitch_um, across * self.optics.pitch_um
            transfer = propagator.transfer(self.geometries[index].distance_um, shift_um)
        fy, fx = (
            torch.fft.fftfreq(n, whole / n, device=x.device)
            for n, whole in zip(exponent.shape, self.grid, strict=True)
        )
        moved = fft.forward(exponent) * spectral.phasor(
            -2 * math.pi * (fy[:, None] * down + fx * across)
        )
        # The gain is smooth, so it is formed on twice as many points as there are cells.
        points = [min(2 * n, whole) for n, whole in zip(moved.shape, self.grid, strict=True)]
        fine = fft.backward(spectral.resized(moved, points))
        gain = spectral.phasor(fine.imag, fine.real.exp()).sub_(1)
        spectral.resized(fft.fft_(gain), self.grid, out=self._sum.zero_())
        reach = points[1] // 2  # the columns between hold nothing
        for columns in (slice(reach), slice(-reach, None)):
            fft.ifft_(self._sum[:, columns], axes=(0,))
        self.pause()
        if self._lacking == index and self._ratios[index] == 1:
            fft.ifft_(self._wave[self._window[0] :], axes=(1,))
        else:
            fft.ifft_(torch.mul(self._spectrum, transfer, out=self._wave))
        self._lacking = None
        for rows in row_blocks(self._wave):
            gains = fft.ifft_(self._sum[rows], axes=(1,))
            fft.fft_(self._wave[rows].mul_(gains), axes=(1,))
        self.pause()
        _times_conjugate(fft.fft_(self._wave, axes=(0,)), transfer, self._spectrum, add=True)
        x.copy_(as_planes(self.to_field_(self._spectrum)))

    def descend_(
        self, x: Tensor, frames: Sequence[int] | None = None, *, linear: bool = False
    ) -> Tensor:
        """x ← x − ∇f(x), by all frames or some. Returns their misfit before the step.

        With `linear`, the intensity is modelled as 1 + 2 Re(P (x − 1)), as for a weak object.
        """
        gradient, misfit = self.gradient(self.spectrum_of(x), frames, linear=linear)
        x.sub_(as_planes(self.to_field_(gradient)), alpha=self.step / len(frames or self.planes))
        return misfit

    def project_(self, x: Tensor) -> Tensor:
        """One classic sweep: at each height, keep the phase and take the measured amplitude."""
        spectrum, squares = self.spectrum_of(x), x.new_zeros(())
        for index, ratio in enumerate(self._ratios):
            gradient, misfit = self.gradient(spectrum, [index])
            spectrum.sub_(gradient, alpha=min(ratio**-2, 1))
            squares += misfit**2
        x.copy_(as_planes(self.to_field_(spectrum)))
        return (squares / len(self.planes)).sqrt()

    def gradient(
        self,
        spectrum: Tensor,
        frames: Sequence[int] | None = None,
        *,
        linear: bool = False,
        inspect: Callable[[int, Tensor, Tensor], None] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The spectrum of the gradients' sum over some frames, and their root-mean-square misfit.

        The first holds until the next call. `inspect` is given each frame's index, the spectrum of
        the field at its wavelength, and the conjugate of the spectrum of its gradient by that.
        """
        frames = range(len(self.planes)) if frames is None else frames
        total, squares, dispersion = self._sum, self._tiny.clone(), None
        for begun, ratio in enumerate(dict.fromkeys(self._ratios[index] for index in frames)):
            lit, gathered, adds = spectrum, total, begun > 0
            if ratio != 1:
                dispersion = dispersion or Dispersion(self.to_field_(spectrum.clone()))
                lit, gathered = self.to_spectrum_(dispersion.field(ratio)), torch.empty_like(total)
                adds = False
            for index in (index for index in frames if self._ratios[index] == ratio):
                self.pause()
                self._send(lit, index)
                squares += (self._compare if self.readouts else self._compare_points)(index, linear)
                self._wave[self._window[0] :] = 0
                fft.fft_(self._wave, axes=(0,))
                if inspect:
                    inspect(index, lit, self._wave.conj_physical().mul_(self.transfers[index]))
                _times_conjugate(self._wave, self.transfers[index], gathered, add=adds)
                adds = True
            if dispersion and ratio != 1:
                pulled = self.to_spectrum_(dispersion.pulled_back(self.to_field_(gathered), ratio))
                (total.add_ if begun else total.copy_)(pulled)
        count = len(frames) * math.prod(self.measurement.shape)
        return total, (squares / count).sqrt()

    def _send(self, spectrum: Tensor, index: int) -> None:
        """Leaves in `_wave` the wave at one frame, with its rows yet to be transformed."""
        self._lacking = None
        fft.ifft_(torch.mul(spectrum, self.transfers[index], out=self._wave), axes=(0,))

    def _read(self, index: int, linear: bool = False) -> Tensor:
        """The intensity that the frame would hold, transposed. It completes the wave's rows."""
        for rows in row_blocks(self._intensity):
            seen = fft.ifft_(self._wave[rows], axes=(1,))[:, : self._window[1]]
            if linear:
                torch.mul(seen.real, 2, out=self._intensity[rows]).sub_(1)
            else:
                power(seen, out=self._intensity[rows])
        read = self.readouts[index].read(self._intensity)
        return read if linear else read.clamp_(min=_DARKEST)

    def _compare(self, index: int, linear: bool) -> Tensor:
        """Leaves in `_wave` the spectra of the rows of the wave's excess over the measurement.

        Returns its sum of squares.
        """
        readout, width = self.readouts[index], self._window[1]
        modelled = self._read(index, linear)
        if linear:
            share = readout.spread(excess := readout.excess(modelled, squared=True).div_(2))
            self._wave.fill_(1)
        else:
            excess = readout.excess(modelled.sqrt_())
            share = readout.spread(torch.div(excess, modelled, out=modelled))
        for rows in row_blocks(share):
            lines = self._wave[rows]
            lines[:, width:] = 0
            lines[:, :width] *= share[rows]
            fft.fft_(lines, axes=(1,))
        return torch.dot(excess.view(-1), excess.view(-1))

    def _compare_points(self, index: int, linear: bool) -> Tensor:
        """`_compare` where each pixel reads one point, so that rows can stay in the cache."""
        plane, width = self.planes[index], self.shape[1]
        squares = plane.amplitude.new_zeros(())
        for rows in row_blocks(plane.amplitude):
            lines, measured = fft.ifft_(self._wave[rows], axes=(1,)), plane.amplitude[rows]
            lines[:, width:] = 0
            seen = lines[:, :width]
            modelled = None if linear else power(seen).add_(self._tiny).sqrt_()
            if modelled is None:
                excess = seen.real - (measured * measured + 1) / 2
            else:
                excess = modelled - measured
            if plane.saturated is not None:
                excess.masked_fill_(plane.saturated[rows] & (excess > 0), 0)
            if plane.unseen is not None:
                excess.masked_fill_(plane.unseen[rows], 0)
            if modelled is None:
                seen.copy_(excess)
            else:
                seen *= torch.div(excess, modelled, out=modelled)
            squares += torch.dot(excess.view(-1), excess.view(-1))
            fft.fft_(lines, axes=(1,))
        return squares


def _times_conjugate(wave: Tensor, transfer: Tensor, out: Tensor, *, add: bool) -> None:
    """It overwrites the wave. Conjugating that twice is quicker than torch's copy of the other."""
    for rows in row_blocks(wave):
        conjugate = wave[rows].conj_physical_()
        if add:
            out[rows] += conjugate.mul_(transfer[rows]).conj_physical_()
        else:
            torch.mul(conjugate, transfer[rows], out=out[rows]).conj_physical_()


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


def averaged(image: Tensor, shape: tuple[int, int]) -> Tensor:
    """On fewer pixels that cover the same area."""
    return functional.interpolate(image[None, None], shape, mode="bilinear", antialias=True)[0, 0]


def enlarged(x: Tensor, grid: tuple[int, int]) -> Tensor:
    """A field on a finer grid. By way of its spectrum, that is three times as fast as bicubic."""
    if x.shape[1:] == grid:
        return x
    spectrum = fft.complex_zeros(grid, x.device)
    spectral.resized(fft.fft_(torch.complex(*x)), grid, out=spectrum)
    return zeros((2, *grid), x.device).copy_(as_planes(fft.ifft_(spectrum)))
