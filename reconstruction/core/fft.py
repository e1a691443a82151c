"""The FFT: ducc0 on the CPU where it is installed, and torch everywhere else."""

import math
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np
import torch

ducc: Any = import_module("ducc0").fft if find_spec("ducc0") else None
if ducc:  # its pool is sized at first use by that thread's cores, and the ASM's threads are pinned
    import_module("ducc0").misc.thread_pool_size()

_CACHE_LINE = 64
_HAS_IPP = cv2.ipp.useIPP()
_CV_SERIAL = 65536  # OpenCV starts threads of its own for more values than this


def uses_ducc(device: torch.device) -> bool:
    return ducc is not None and device.type == "cpu"


def fast_size(least: int) -> int:
    """The smallest multiple of 8 from `least` on that has no prime factor above 5."""
    size = 8 * math.ceil(max(least, 1) / 8)
    while not _is_product_of(size, (2, 3, 5)):
        size += 8
    return size


@lru_cache(maxsize=64)
def nearest_fast_size(length: float) -> int:
    """The even size nearest to `length`, from 4 on, that has no prime factor above 7."""
    halves = range(max(int(0.4 * length), 2), int(0.6 * length) + 3)
    fast = [2 * half for half in halves if _is_product_of(half, (2, 3, 5, 7))]
    return min(fast, key=lambda size: abs(size - length))


def _is_product_of(number: int, primes: tuple[int, ...]) -> bool:
    for prime in primes:
        while number % prime == 0:
            number //= prime
    return number == 1


def staggered_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros whose rows are an odd number of cache lines apart.

    Rows a power of two apart fall into one cache set, which slows column transforms severalfold.
    """
    itemsize = np.dtype(dtype).itemsize
    per_line = _CACHE_LINE // itemsize
    lines = math.ceil(shape[-1] / per_line)
    stride = (lines if lines % 2 else lines + 1) * per_line
    count = math.prod(shape[:-1]) * stride
    memory: np.ndarray = np.zeros(count + per_line, dtype)
    bytes_to_next_line = -memory.ctypes.data % _CACHE_LINE
    start = bytes_to_next_line // itemsize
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


def _plain(data: torch.Tensor) -> bool:
    """Whether ducc0 may transform it, which no gradient can pass through."""
    return uses_ducc(data.device) and not data.requires_grad


def forward(field: torch.Tensor) -> torch.Tensor:
    """The unitary transform of the last two axes. Gradients pass through it and the next three."""
    if _plain(field):
        return fft_(field.clone())
    spectrum: torch.Tensor = torch.fft.fft2(field)
    return spectrum / math.sqrt(math.prod(field.shape[-2:]))


def backward(spectrum: torch.Tensor) -> torch.Tensor:
    """The inverse of `forward`. It may overwrite the spectrum."""
    if _plain(spectrum):
        return ifft_(spectrum)
    field: torch.Tensor = torch.fft.ifft2(spectrum, norm="forward")
    return field / math.sqrt(math.prod(spectrum.shape[-2:]))


def half_forward(image: torch.Tensor) -> torch.Tensor:
    """The unitary half spectrum of real images."""
    if _plain(image):
        threads = torch.get_num_threads()
        return torch.from_numpy(ducc.r2c(image.numpy(), (-2, -1), inorm=1, nthreads=threads))
    spectrum: torch.Tensor = torch.fft.rfft2(image)
    return spectrum / math.sqrt(math.prod(image.shape[-2:]))


def half_backward(spectrum: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
    if _plain(spectrum):
        threads = torch.get_num_threads()
        return torch.from_numpy(
            ducc.c2r(spectrum.numpy(), (-2, -1), shape[1], False, inorm=1, nthreads=threads)
        )
    image: torch.Tensor = torch.fft.irfft2(spectrum, shape, norm="forward")
    return image / math.sqrt(math.prod(shape))


def complex_zeros(shape: tuple[int, int], device: torch.device) -> torch.Tensor:
    """Complex zeros, laid out for fast transforms in place."""
    if uses_ducc(device):
        return torch.from_numpy(staggered_zeros(shape, np.complex64))
    return torch.zeros(shape, dtype=torch.complex64, device=device)


def real_lines(lines: np.ndarray, out: np.ndarray, *, forward: bool) -> None:
    """Unscaled transforms of float32 rows on one thread, packed as r0, r1, i1, r2, i2, ..."""
    count, length = lines.shape
    is_power_of_two = length.bit_count() == 1
    if _HAS_IPP and is_power_of_two:  # a quarter faster than ducc0, at these lengths only
        flags = cv2.DFT_ROWS if forward else cv2.DFT_ROWS | cv2.DFT_INVERSE
        step = math.ceil(_CV_SERIAL / length)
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


def real_spectrum(image: torch.Tensor, grid: tuple[int, int]) -> torch.Tensor:
    """The unscaled half spectrum of real images, padded with zeros to `grid`."""
    if not uses_ducc(image.device):
        spectrum: torch.Tensor = torch.fft.rfft2(image, grid)
        return spectrum
    *batch, height, width = image.shape
    rows = np.empty((*batch, height, grid[1]), np.float32)
    rows[..., :width], rows[..., width:] = image.numpy(), 0
    return _spectrum_of_rows(rows, np.empty((*batch, grid[0], grid[1] // 2 + 1), np.complex64))


def real_corner(
    spectrum: torch.Tensor, grid: tuple[int, int], shape: tuple[int, int]
) -> torch.Tensor:
    """The inverse of `real_spectrum`, cut to `shape`. It may overwrite the spectrum."""
    height, width = shape
    if not uses_ducc(spectrum.device):
        whole: torch.Tensor = torch.fft.irfft2(spectrum, grid, norm="forward")
        return (whole[..., :height, :width] / math.prod(grid)).contiguous()
    return torch.from_numpy(_first_rows(spectrum.numpy(), grid, height)[..., :width].copy())


def through_corner(
    spectrum: torch.Tensor,
    grid: tuple[int, int],
    shape: tuple[int, int],
    change_: Callable[[torch.Tensor], torch.Tensor],
) -> torch.Tensor:
    """`real_spectrum` of `real_corner` after a change in place, with no copies between."""
    if not uses_ducc(spectrum.device):
        return real_spectrum(change_(real_corner(spectrum, grid, shape)), grid)
    rows = _first_rows(half := spectrum.numpy(), grid, shape[0])
    rows[..., shape[1] :] = 0
    change_(torch.from_numpy(rows[..., : shape[1]]))
    return _spectrum_of_rows(rows, half)


def _spectrum_of_rows(rows: np.ndarray, half: np.ndarray) -> torch.Tensor:
    """Into `half`. The rows below these are zero, and need no transform."""
    height, threads = rows.shape[-2], torch.get_num_threads()
    half[..., height:, :] = 0
    ducc.r2c(rows, (-1,), out=half[..., :height, :], nthreads=threads)
    return torch.from_numpy(ducc.c2c(half, (-2,), out=half, nthreads=threads))


def _first_rows(half: np.ndarray, grid: tuple[int, int], count: int) -> np.ndarray:
    threads = torch.get_num_threads()
    ducc.c2c(half, (-2,), False, inorm=2, out=half, nthreads=threads)
    rows = ducc.c2r(half[..., :count, :], (-1,), grid[1], False, inorm=2, nthreads=threads)
    return np.asarray(rows)
