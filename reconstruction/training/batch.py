"""Holograms to learn from, with optics that gradients can pass through."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from unlensed.reconstruction.holography.propagation import Propagator
from unlensed.reconstruction.networks.problem import Problem, Window, clear_field, geometry_features
from unlensed.reconstruction.optics import Optics

SampleOptics = tuple[Optics, Sequence[float]]
"""With the distance of each height."""


@dataclass(frozen=True)
class Batch:
    amplitudes: Tensor
    """√I on the sensor, (batch, height, y, x)."""
    transfers: Tensor
    """From the sample to each height, on a grid with the sensor in its middle."""
    geometries: Sequence[SampleOptics]
    label: Tensor | None = None
    """The field, (batch, real and imaginary, y, x), in the middle of the sensor."""
    asm: Tensor | None = None
    """There too, if it was propagated from more than this sensor."""

    @property
    def sensor(self) -> Window:
        return middle(self.transfers.shape, self.amplitudes.shape)

    def to(self, device: torch.device) -> "Batch":
        tensors = {name: x.to(device) for name, x in vars(self).items() if isinstance(x, Tensor)}
        return replace(self, **tensors)  # type: ignore[arg-type]

    def waves(self, field: Tensor) -> Tensor:
        """On the sensor, at each height."""
        spectrum = torch.fft.fft2(torch.complex(field[:, :1], field[:, 1:]))
        waves: Tensor = torch.fft.ifft2(spectrum * self.transfers)
        return waves[..., *self.sensor]

    def back(self, waves: Tensor) -> Tensor:
        """The adjoint of `waves`, over the count of heights."""
        rows, columns = self.sensor
        height, width = self.transfers.shape[-2:]
        margins = columns.start, width - columns.stop, rows.start, height - rows.stop
        spectra = torch.fft.fft2(functional.pad(waves, margins))
        field = torch.fft.ifft2((spectra * self.transfers.conj()).mean(1))
        return torch.view_as_real(field).permute(0, 3, 1, 2)

    def descent(self, field: Tensor) -> Tensor:
        """The step of `ForwardModel.descend_`, which is faster but cannot be differentiated."""
        waves = self.waves(field)
        modelled = (waves.real.square() + waves.imag.square() + 1e-4).sqrt()
        return self.back(waves * (self.amplitudes / modelled - 1))

    def problem(self) -> Problem:
        given = self.label if self.asm is None else self.asm
        shape = (self.amplitudes if given is None else given).shape
        wanted = middle(self.transfers.shape, shape)
        clear = clear_field(self.amplitudes)

        def asm() -> Tensor:
            if self.asm is not None:
                return self.asm
            return clear + self.back(self.amplitudes**2 - 1)[..., *wanted]

        features = [geometry_features(*each) for each in self.geometries]
        return Problem(
            lambda: clear + self.back(self.amplitudes - 1),
            self.descent,
            self.sensor,
            wanted,
            asm,
            self.amplitudes[:, :1, *middle(self.amplitudes.shape, shape)],
            self.amplitudes[:, 0].std((1, 2)),
            torch.tensor(features, device=clear.device),
        )


def transfers(
    geometry: SampleOptics, side: int, device: torch.device, sensor: tuple[int, int] | None = None
) -> Tensor:
    """(height, y, x) on a grid that repeats or, around a `sensor`, is padding."""
    propagator = Propagator((side, side), geometry[0], device, sensor)
    return torch.stack([propagator.transfer(distance_um) for distance_um in geometry[1]])


def middle(outer: Sequence[int], inner: Sequence[int]) -> Window:
    top, left = ((a - b) // 2 for a, b in zip(outer[-2:], inner[-2:], strict=True))
    return slice(top, top + inner[-2]), slice(left, left + inner[-1])
