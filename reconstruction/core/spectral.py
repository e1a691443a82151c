"""Resampling and windowing by way of the spectrum."""

import math
from collections.abc import Sequence

import torch

from unlensed.reconstruction.core.fft import backward, complex_zeros, fft_, forward

_TAPERED_SHARE = 0.05  # of each side
_FADED_BAND = 0.15  # cycles a pixel


def phasor(angle: torch.Tensor, magnitude: torch.Tensor | None = None) -> torch.Tensor:
    """As `torch.polar`, which is several times slower on a CPU."""
    angle = angle.contiguous()
    cosine, sine = angle.cos(), angle.sin()
    if magnitude is None:
        return torch.complex(cosine, sine)
    return torch.complex(cosine * magnitude, sine * magnitude)


def power(field: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    """|field|². Squaring both parts at once is three times as fast as squaring each."""
    real, imaginary = torch.view_as_real(field).square().unbind(-1)
    return torch.add(real, imaginary, out=out)


def as_planes(field: torch.Tensor) -> torch.Tensor:
    """A view of a complex (y, x) as (real and imaginary, y, x)."""
    return torch.view_as_real(field).permute(2, 0, 1)


def resized(
    spectrum: torch.Tensor,
    shape: Sequence[int],
    *,
    soft: bool = False,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    """The unitary spectrum of the same picture on `shape` pixels that cover the same area.

    With `soft`, the highest frequencies of the new grid fade out, so that edges do not ring.
    `out` must hold zeros.
    """
    result = spectrum.new_zeros(*spectrum.shape[:-2], *shape) if out is None else out
    row_bands = _shared_bands(spectrum.shape[-2], shape[0], soft, spectrum.device)
    column_bands = _shared_bands(spectrum.shape[-1], shape[1], soft, spectrum.device)
    for rows, down in row_bands:
        for columns, across in column_bands:
            result[..., rows, columns] = (spectrum[..., rows, columns] * across).mul_(down[:, None])
    return result


def _shared_bands(
    old: int, new: int, soft: bool, device: torch.device
) -> list[tuple[slice, torch.Tensor]]:
    """The positive and the negative frequencies that two lengths share, each with its factors."""
    highest = (min(old, new) - 1) // 2
    cycles = torch.arange(-highest, highest + 1, device=device).float()
    gain = torch.full_like(cycles, math.sqrt(new / old))
    if soft:
        gain *= _raised_cosine((0.5 - cycles.abs() / new) / _FADED_BAND)
    # The first pixel's centre moves, as it lies half a pixel from the edge on either grid.
    factors = phasor(cycles * (math.pi * (1 / new - 1 / old)), gain)
    return [(slice(highest + 1), factors[highest:]), (slice(-highest, None), factors[:highest])]


def _raised_cosine(rise: torch.Tensor) -> torch.Tensor:
    """Rises smoothly from 0 to 1 as `rise` does, and then stays at 1."""
    return (rise.clamp(max=1) * (math.pi / 2)).sin().square()


def resampled(field: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """A complex picture that repeats, on `shape` pixels that cover the same area."""
    return backward(resized(forward(field), shape))


def taper(count: int, device: torch.device) -> torch.Tensor:
    """Ones that fade out towards both ends."""
    from_edge = torch.arange(count, device=device) + 0.5
    return _raised_cosine(torch.minimum(from_edge, count - from_edge) / (_TAPERED_SHARE * count))


def tapered_spectrum(image: torch.Tensor) -> torch.Tensor:
    """The transform of a real image less its mean, with its edges faded out."""
    tapered = image - image.mean()
    for axis, count in enumerate(image.shape):
        tapered *= taper(count, image.device).unsqueeze(1 - axis)
    return fft_(complex_zeros((len(image), image.shape[1]), image.device).copy_(tapered))
