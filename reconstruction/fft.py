"""The FFT: ducc0 on the CPU where it is installed, and torch everywhere else."""

import math
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np
import torch

ducc: Any = import_module("ducc0").fft if find_spec("ducc0") else None

_CACHE_LINE = 64
_TAPERED_SHARE = 0.05
_HAS_IPP = cv2.ipp.useIPP()
_CV_SERIAL = 65536  # OpenCV starts threads of its own for more values than this


def uses_ducc(device: torch.device) -> bool:
    return ducc is not None and device.type == "cpu"


def fast_size(least: int) -> int:
    """The smallest multiple of 8 from `least` on that has no prime factor above 5."""
    eighths = -(-least // 8)
    while pow(30, eighths.bit_length(), eighths):
        eighths += 1
    return 8 * eighths


def staggered_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros whose rows are an odd number of cache lines apart.

    Rows a power of two apart fall into one cache set, which slows column transforms severalfold.
    """
    itemsize = np.dtype(dtype).itemsize
    per_line = _CACHE_LINE // itemsize
    stride = (-(-shape[-1] // per_line) | 1) * per_line
    count = math.prod(shape[:-1]) * stride
    memory: np.ndarray = np.zeros(count + per_line, dtype)
    start = -memory.ctypes.data % _CACHE_LINE // itemsize
    return memory[start : start + count].reshape(*shape[:-1], stride)[..., : shape[-1]]


def fft_(field: torch.Tensor, axes: tuple[int, ...] = (-2, -1)) -> torch.Tensor:
    """The unitary transform of a complex tensor, in place."""
    return _complex_in_place(field, axes, forward=True)


def ifft_(spectrum: torch.Tensor, axes: tuple[int, ...] = (-2, -1)) -> torch.Tensor:
    return _complex_in_place(spectrum, axes, forward=False)


def _complex_in_place(data: torch.Tensor, axes: tuple[int, ...], *, forward: bool) -> torch.Tensor:
    if uses_ducc(data.device):
        array, threads = data.numpy(), torch.get_num_threads()
        ducc.c2c(array, axes, forward, inorm=1, out=array, nthreads=threads)
        return data
    # Unscaled in both directions, for the reason given in `filter_even`.
    result = (
        torch.fft.fftn(data, dim=axes)
        if forward
        else torch.fft.ifftn(data, dim=axes, norm="forward")
    )
    return torch.mul(result, math.prod(data.shape[axis] for axis in axes) ** -0.5, out=data)


def complex_zeros(shape: tuple[int, int], device: torch.device) -> torch.Tensor:
    """Laid out for fast transforms in place."""
    if uses_ducc(device):
        return torch.from_numpy(staggered_zeros(shape, np.complex64))
    return torch.zeros(shape, dtype=torch.complex64, device=device)


def real_lines(lines: np.ndarray, out: np.ndarray, *, forward: bool) -> None:
    """Unscaled transforms of float32 rows on one thread, packed as r0, r1, i1, r2, i2, ..."""
    count, length = lines.shape
    if _HAS_IPP and length.bit_count() == 1:  # a quarter faster than ducc0, at these lengths only
        flags, step = cv2.DFT_ROWS | (0 if forward else cv2.DFT_INVERSE), -(-_CV_SERIAL // length)
        for row in range(0, count, step):
            cv2.dft(lines[row : row + step], out[row : row + step], flags)
    else:
        ducc.r2r_fftpack(lines, (1,), real2hermitian=forward, forward=forward, out=out)


def filter_even(image: torch.Tensor, quadrant: torch.Tensor) -> torch.Tensor:
    """Filter a real image by responses that are real and even in both frequencies.

    `quadrant` is (response, fy >= 0, fx >= 0). The result is (response, y, x).
    """
    height, width = image.shape
    whole = torch.cat([quadrant, quadrant[:, 1 : (height + 1) // 2].flip(1)], dim=1)
    # torch 2.13 misapplies the default scaling at 2048 x 2048, so scale on the way in.
    spectrum = torch.fft.rfft2(image / (height * width))
    planes: torch.Tensor = torch.fft.irfft2(spectrum * whole, s=(height, width), norm="forward")
    return planes


def tapered_spectrum(image: torch.Tensor) -> torch.Tensor:
    """The transform of a real image less its mean, with its edges faded out."""
    tapered = image - image.mean()
    for axis, count in enumerate(image.shape):
        from_edge = torch.arange(count, device=image.device) + 0.5
        fade = (torch.minimum(from_edge, count - from_edge) / (_TAPERED_SHARE * count)).clamp(max=1)
        tapered *= (fade * (math.pi / 2)).sin().square().unsqueeze(1 - axis)
    return fft_(complex_zeros((len(image), image.shape[1]), image.device).copy_(tapered))


def real_spectrum(image: torch.Tensor, grid: tuple[int, int]) -> torch.Tensor:
    """The unscaled half spectrum of real images, padded with zeros to `grid`."""
    if not uses_ducc(image.device):
        spectrum: torch.Tensor = torch.fft.rfft2(image, grid)
        return spectrum
    *batch, height, width = image.shape
    rows = np.zeros((*batch, height, grid[1]), np.float32)
    threads = torch.get_num_threads()
    rows[..., :width] = image.numpy()
    half = np.zeros((*batch, grid[0], grid[1] // 2 + 1), np.complex64)
    ducc.r2c(rows, (-1,), out=half[..., :height, :], nthreads=threads)  # the other rows are zero
    return torch.from_numpy(ducc.c2c(half, (-2,), out=half, nthreads=threads))


def real_corner(
    spectrum: torch.Tensor, grid: tuple[int, int], shape: tuple[int, int]
) -> torch.Tensor:
    """The inverse of `real_spectrum`, cut to `shape`. It may overwrite the spectrum."""
    (height, width), scale = shape, 1 / (grid[0] * grid[1])
    if not uses_ducc(spectrum.device):
        whole: torch.Tensor = torch.fft.irfft2(spectrum, grid, norm="forward")
        return (whole[..., :height, :width] * scale).contiguous()
    half, threads = spectrum.numpy(), torch.get_num_threads()
    ducc.c2c(half, (-2,), False, out=half, nthreads=threads)
    rows = ducc.c2r(half[..., :height, :], (-1,), grid[1], False, nthreads=threads)
    return torch.from_numpy(rows)[..., :width] * scale
