"""Finer pixels."""

from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from scipy import fft

from benchmarks import samples
from benchmarks.features.fronts import Desk
from benchmarks.features.table import (
    MIDDLING,
    OPTICS,
    SLOW_ROWS,
    SMALL,
    Iterated,
    fresh,
    options,
    row,
)
from unlensed.reconstruction import Holograms, reconstruct

_FILE = Path("holograms.tif")


def rows(desk: Desk) -> None:
    for shape in (SMALL, MIDDLING, *[(1620, 1620)] * SLOW_ROWS):
        upsampling(desk, samples.holograms(shape, 6))


def upsampling(desk: Desk, holograms: Holograms) -> None:
    tifffile.imwrite(_FILE, holograms.frames, photometric="minisblack")
    typed = OPTICS | {"distance": "800um", "step": "10um"}

    def python() -> object:
        result = reconstruct(holograms, upsample=2)
        return result.amplitude, result.phase

    def window() -> float:
        desk.open([_FILE], **typed)
        panel = desk.window.reconstruction_panel
        panel.method.setCurrentText("multi-height")
        panel.forms["multi-height"].fill("upsample", 2)
        try:
            return desk.save("multi-height", fresh())
        finally:
            panel.forms["multi-height"].fill("upsample", 1)

    line = ["reconstruct", _FILE, *options(typed), "--upsample=2", "-o", fresh()]
    peer = "Classic in SciPy", Iterated(partial(classic_on_finer_pixels, holograms), 30)
    row("`--upsample 2`", holograms.shape, peer, python, line, window)


def classic_on_finer_pixels(holograms: Holograms, sweeps: int = 30) -> np.ndarray:
    """Alternating projection that scales each 2 × 2 points to their pixel, on every core."""
    (height, width), optics, distances_um = (
        holograms.shape,
        holograms.optics,
        holograms.distances_um,
    )
    grid = [2 * fft.next_fast_len(n + min(n, 256)) for n in holograms.shape]
    fy, fx = (fft.fftfreq(n, optics.pitch_um / 2) for n in grid)
    axial = np.sqrt((optics.wavelength_um**-2 - fy[:, None] ** 2 - fx**2).clip(0))
    gaps_um = np.subtract(np.roll(distances_um, -1), distances_um)
    transfers = {
        z: np.exp(2j * np.pi * z * axial).astype("c8") for z in {*gaps_um, -distances_um[0]}
    }
    intensities = [frame / np.float32(frame.mean()) for frame in holograms.frames]

    def propagated(field: np.ndarray, distance_um: float) -> np.ndarray:
        return fft.ifft2(fft.fft2(field, workers=-1) * transfers[distance_um], workers=-1)

    field, seen = np.ones(grid, "c8"), np.s_[: 2 * height, : 2 * width]
    for _ in range(sweeps):
        for intensity, gap_um in zip(intensities, gaps_um, strict=True):
            read = (abs(field[seen]) ** 2).reshape(height, 2, width, 2).mean((1, 3))
            field[seen] *= np.sqrt(intensity / read).repeat(2, 0).repeat(2, 1)
            field = propagated(field, gap_um)
    return propagated(field, -distances_um[0])[seen]
