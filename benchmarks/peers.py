"""What Unlensed is timed against: other programs, and plain code that a user would write."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import fft

from benchmarks.timing import DISTANCE_UM, PITCH_UM, WAVELENGTH_UM
from unlensed.reconstruction import Holograms, Shadows, reconstruct
from unlensed.reconstruction.core.binning import binned
from unlensed.reconstruction.fza.priors import load_prior
from unlensed.reconstruction.holography.propagation import padded_shape
from unlensed.reconstruction.networks.metadata import (
    Architecture,
    WeightsMetadata,
    read_metadata,
    shipped,
)
from unlensed.reconstruction.networks.weights import build, write_tensors
from unlensed.reconstruction.training.losses import labelled_loss
from unlensed.reconstruction.training.varied import varied_batch

_PUBLISHED = Architecture(network="istaholo-published")


def _even(frame: np.ndarray) -> np.ndarray:
    """PyHoloscope takes no odd sizes."""
    return frame[: frame.shape[0] & ~1, : frame.shape[1] & ~1]


def pyholoscope_holo(*, cuda: bool = False) -> object:
    """In single precision."""
    import pyholoscope

    return pyholoscope.Holo(
        mode=pyholoscope.INLINE,
        wavelength=WAVELENGTH_UM * 1e-6,
        pixel_size=PITCH_UM * 1e-6,
        depth=DISTANCE_UM * 1e-6,
        precision="single",
        cuda=cuda,
    )


def pyholoscope_asm(holograms: Holograms) -> Callable[..., list[np.ndarray]]:
    """Amplitude and phase of a frame like these, padded to the size that ours is."""
    import pyholoscope

    peer, (height, width) = pyholoscope_holo(), holograms.shape
    grid = padded_shape(holograms.shape, holograms.optics, DISTANCE_UM)
    pyholoscope_holo().process(np.ones((16, 16), np.uint16))  # Numba compiles it on first use

    def run(
        frame: np.ndarray = holograms.frames[0],
        distance_um: float = DISTANCE_UM,
        phase: bool = True,
    ) -> list[np.ndarray]:
        peer.depth = distance_um * 1e-6
        padded = np.pad(frame, [(0, grid[0] - height), (0, grid[1] - width)], "edge")
        with fft.set_workers(-1):
            field = peer.process(padded)[:height, :width]
        return (
            [pyholoscope.amp(field), pyholoscope.phase(field)]
            if phase
            else [pyholoscope.amp(field)]
        )

    return run


def pyholoscope_focus(frame: np.ndarray) -> float:
    import pyholoscope

    with fft.set_workers(-1):
        return 1e6 * pyholoscope.find_focus(
            _even(frame).astype("f4"),
            WAVELENGTH_UM * 1e-6,
            PITCH_UM * 1e-6,
            (3e-4, 15e-4),
            "Brenner",
        )


def _transfer(holograms: Holograms) -> tuple[tuple[int, int], Callable[[float], np.ndarray]]:
    grid = padded_shape(holograms.shape, holograms.optics, max(holograms.distances_um))
    fy, fx = (fft.fftfreq(n, PITCH_UM) for n in grid)
    axial = np.sqrt(WAVELENGTH_UM**-2 - fy[:, None] ** 2 - fx**2) - 1 / WAVELENGTH_UM
    return grid, lambda z_um: np.exp(2j * np.pi * z_um * axial).astype("c8")


def _propagated(field: np.ndarray, transfer: np.ndarray) -> np.ndarray:
    return fft.ifft2(fft.fft2(field, workers=-1) * transfer, workers=-1)


def classic_in_scipy(holograms: Holograms, sweeps: int = 30) -> np.ndarray:
    """Padded as ours is, in single precision, on every core, with one propagation a height."""
    height, width = holograms.shape
    distances_um = holograms.distances_um
    grid, transfer = _transfer(holograms)
    amplitudes = [np.sqrt(frame / np.float32(frame.mean())) for frame in holograms.frames]
    gaps_um = np.subtract(np.roll(distances_um, -1), distances_um)
    transfers = {z: transfer(z) for z in {*gaps_um, -distances_um[0]}}
    field = np.ones(grid, "c8")
    for _ in range(sweeps):
        for amplitude, gap_um in zip(amplitudes, gaps_um, strict=True):
            seen = field[:height, :width]
            field[:height, :width] = amplitude * seen / np.abs(seen)
            field = _propagated(field, transfers[gap_um])
    return _propagated(field, transfers[-distances_um[0]])[:height, :width]


def fista_in_scipy(holograms: Holograms, iterations: int = 60) -> np.ndarray:
    """One frame, with two steps of scikit-image's TV in each iteration."""
    from skimage.restoration import denoise_tv_chambolle

    height, width = holograms.shape
    grid, transfer = _transfer(holograms)
    forward, frame = transfer(holograms.distances_um[0]), holograms.frames[0]
    backward = forward.conj()
    amplitude = np.sqrt(frame / np.float32(frame.mean()))
    x = ahead = np.ones(grid, "c8")
    for count in range(iterations):
        wave = _propagated(ahead, forward)
        wave[:height, :width] *= amplitude / np.abs(wave[:height, :width])
        v = _propagated(wave, backward)
        real, imaginary = (
            denoise_tv_chambolle(part, 0.01, max_num_iter=2) for part in (v.real, v.imag)
        )
        x, before = real + 1j * imaginary, x
        ahead = x + count / (count + 3) * (x - before)
    return x[:height, :width]


def circular_back_propagation(shadows: Shadows) -> np.ndarray:
    """The published linear method in NumPy."""
    (side, _), step = shadows.shape, shadows.bin
    squared = np.fft.fftfreq(side, shadows.binned_pitch_um) ** 2
    angle = np.pi * shadows.plate.shadow_r1_um**2 * (squared[:, None] + squared[: side // 2 + 1])
    spectrum = 0
    for frame, phase_deg in zip(shadows.frames, shadows.plate.phases_deg, strict=True):
        small = frame.reshape(side, step, side, step, -1).mean((1, 3), np.float32)
        spectrum += (
            np.fft.rfft2(small, axes=(0, 1)) * np.sin(angle - np.radians(phase_deg))[..., None]
        )
    return np.fft.irfft2(spectrum, (side, side), axes=(0, 1))


def circular_scan(shadows: Shadows, trials: int = 30) -> float:
    """The distance whose grey back-propagation is sharpest."""
    frames = [binned(frame.mean(2, np.float32), shadows.bin) for frame in shadows.frames]
    grey = replace(shadows, frames=frames, bin=1, pitch_um=shadows.binned_pitch_um)
    distances_um = shadows.plate.gap_um / np.linspace(1 / 3000, 1 / 10, trials)
    pictures = (circular_back_propagation(grey.focused_at(each)) for each in distances_um)
    return distances_um[np.argmax([np.diff(picture, axis=0).std() for picture in pictures])]


def prior_calls(shadows: Shadows, count: int) -> Callable[[], object]:
    """The floor of a sampler that calls the network so often."""
    prior = load_prior(None, torch.device("cpu"))
    picture = torch.rand(1, 3, *shadows.support)
    return torch.no_grad()(lambda: [prior.denoised(picture, 0.05, turn) for turn in range(count)])


def published_network(path: Path) -> Callable[[Holograms], object]:
    """ISTAHolo-Net as published. Untrained weights take as long as trained ones."""
    metadata = WeightsMetadata(
        architecture=_PUBLISHED, coverage=read_metadata(shipped("istaholo")).coverage
    )
    write_tensors(path, build(_PUBLISHED).state_dict(), metadata)
    return partial(reconstruct, method="istaholo", weights=path)


def published_training(steps: int, batch: int) -> None:
    """Adam on one batch that is made beforehand, with no checkpoint."""
    network, rng = build(_PUBLISHED), np.random.default_rng(0)
    adam, given = (
        torch.optim.Adam(network.parameters()),
        varied_batch(batch, rng),
    )
    for _ in range(steps):
        adam.zero_grad()
        labelled_loss(network, given, rng).backward()
        adam.step()


def lensless_admm(shadows: Shadows, iterations: int = 100) -> object:
    """LenslessPiCam's ADMM on torch, which takes one phase."""
    from lensless import ADMM

    side = shadows.shape[0]
    squared = (
        (np.arange(side) - side // 2) * shadows.binned_pitch_um / shadows.plate.shadow_r1_um
    ) ** 2
    psf = np.dstack([np.cos(np.pi * (squared[:, None] + squared)) > 0] * 3)[None]
    solver = ADMM(torch.tensor(psf / psf.sum(), dtype=torch.float32))
    solver.set_data(
        torch.from_numpy(binned(shadows.frames[0] / np.float32(4095), shadows.bin))[None]
    )
    return solver.apply(n_iter=iterations, disp_iter=None, plot=False)
