"""Multi-height retrieval beside plain SciPy, and autofocus beside PyHoloscope."""

import sys
import threading
import time
from itertools import pairwise

import numpy as np
import psutil
from scipy import fft

from benchmarks.timing import PITCH_UM, WAVELENGTH_UM, in_alternation, seconds, simulated
from unlensed.app.bench import Bench
from unlensed.drivers.simulated.optics import OVERSAMPLING, PATCH_PX, bin_mean
from unlensed.drivers.simulated.samples import SAMPLES
from unlensed.reconstruction import Holograms, autofocus, reconstruct
from unlensed.reconstruction.holography.propagation import padded_shape


def record(sample: str, heights: int, region: str | None = None) -> Holograms:
    profile = simulated(region=region, sample=sample, drift=0)
    with Bench(profile) as bench:
        heights_um = range(0, 10 * heights, 10)
        frames = [(bench.stage.move_to(z_um), bench.camera.snap().pixels)[1] for z_um in heights_um]
    return Holograms(frames, list(map(profile.distance_at, heights_um)), profile.optics.plain)


def classic_in_scipy(holograms: Holograms, sweeps: int = 30) -> np.ndarray:
    """Padded as ours is, in single precision, on every core, with one propagation a height."""
    (height, width), distances_um = holograms.shape, holograms.distances_um
    grid = padded_shape(holograms.shape, holograms.optics, max(distances_um))
    fy, fx = (fft.fftfreq(n, PITCH_UM) for n in grid)
    axial = np.sqrt(WAVELENGTH_UM**-2 - fy[:, None] ** 2 - fx**2) - 1 / WAVELENGTH_UM
    amplitudes = [np.sqrt(frame / np.float32(frame.mean())) for frame in holograms.frames]
    gaps_um = np.subtract(np.roll(distances_um, -1), distances_um)
    transfers = {
        z: np.exp(2j * np.pi * z * axial).astype("c8") for z in {*gaps_um, -distances_um[0]}
    }

    def propagate(field: np.ndarray, z_um: float) -> np.ndarray:
        return fft.ifft2(fft.fft2(field, workers=-1) * transfers[z_um], workers=-1)

    field = np.ones(grid, "c8")
    for _ in range(sweeps):
        for amplitude, gap_um in zip(amplitudes, gaps_um, strict=True):
            seen = field[:height, :width]
            field[:height, :width] = amplitude * seen / np.abs(seen)
            field = propagate(field, gap_um)
    return propagate(field, -distances_um[0])[:height, :width]


def psnr(field: np.ndarray, sample: str) -> float:
    """On the sensor's central patch, after one complex gain."""
    truth = bin_mean(
        SAMPLES[sample](PATCH_PX * OVERSAMPLING, PITCH_UM / OVERSAMPLING), OVERSAMPLING
    )
    patch = field[tuple(slice((n - PATCH_PX) // 2, (n + PATCH_PX) // 2) for n in field.shape)]
    gain = np.vdot(patch.astype(complex), truth) / np.sum(np.abs(patch) ** 2, dtype=float)
    return -10 * np.log10(np.mean(np.abs(gain * patch - truth) ** 2))


def compare_retrieval(sample: str) -> None:
    holograms, process, peak, checks = record(sample, 6), psutil.Process(), [0], []
    done = threading.Event()

    def watch_memory() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch_memory).start()
    reconstruct(record(sample, 2, "64x64"), device="cpu")  # leaves the imports out of the time
    checks.append(time.perf_counter())
    result = reconstruct(
        holograms, device="cpu", monitor=lambda _: checks.append(time.perf_counter())
    )
    checks.append(time.perf_counter())
    done.set()
    our_s, our_db = (
        checks[-1] - checks[0],
        psnr(result.amplitude * np.exp(1j * result.phase), sample),
    )
    longest_s = max(later - earlier for earlier, later in pairwise(checks))
    print(
        f"{sample}: {our_s:.1f} s, {our_db:.1f} dB,",
        f"{peak[0] / 1e9:.1f} GB, {result.report['iterations']} iterations",
    )
    print(f"  at most {longest_s:.2f} s between chances to cancel", flush=True)
    if "--alone" not in sys.argv:
        fields = []
        their_s = seconds(lambda: fields.append(classic_in_scipy(holograms)))
        print(
            f"  classic in SciPy: {their_s:.1f} s,",
            f"{psnr(fields[0], sample):.1f} dB; {their_s / our_s:.1f}×",
        )


def compare_autofocus(sample: str) -> None:
    import pyholoscope

    holograms, found = record(sample, 1, "2048x2048"), {}

    def ours() -> None:
        found["ours"] = autofocus(holograms, (300, 1500), device="cpu").distance_um

    def theirs() -> None:
        with fft.set_workers(-1):
            found["theirs"] = 1e6 * pyholoscope.find_focus(
                holograms.frames[0].astype("f4"),
                WAVELENGTH_UM * 1e-6,
                PITCH_UM * 1e-6,
                (3e-4, 15e-4),
                "Brenner",
            )

    our_s, their_s = in_alternation(2, ours, theirs)
    print(f"autofocus on {sample} at 800 µm: {found['ours']:.0f} µm in {our_s:.2f} s")
    print(f"  PyHoloscope: {found['theirs']:.0f} µm in {their_s:.2f} s; {their_s / our_s:.1f}×")


if __name__ == "__main__":
    for compare in (compare_retrieval, compare_autofocus):
        for name in ("cells", "usaf"):
            compare(name)
