"""Multi-height retrieval beside plain SciPy, on whole frames.

python -m benchmarks.retrieval [--alone] [SAMPLE...]
"""

import multiprocessing
import sys
import threading
import time
from itertools import pairwise

import numpy as np
import psutil

from benchmarks.benches import simulated
from benchmarks.peers import classic_in_scipy
from benchmarks.timing import PITCH_UM, seconds
from unlensed.app.bench.bench import Bench
from unlensed.drivers.simulated.camera import BLACK_LEVEL
from unlensed.drivers.simulated.optics import OVERSAMPLING, PATCH_PX, bin_mean
from unlensed.drivers.simulated.samples import SAMPLES
from unlensed.reconstruction import Holograms, reconstruct


def record(sample: str, heights: int, region: str | None = None) -> Holograms:
    profile = simulated(region=region, sample=sample, drift=0)
    with Bench(profile) as bench:
        heights_um = range(0, 10 * heights, 10)
        frames = [(bench.stage.move_to(z_um), bench.camera.snap().pixels)[1] for z_um in heights_um]
    distances_um = list(map(profile.distance_at, heights_um))
    return Holograms(frames, distances_um, profile.optics.plain, black_level=BLACK_LEVEL)


def psnr(field: np.ndarray, sample: str) -> float:
    """On the sensor's central patch, after one complex gain."""
    truth = bin_mean(
        SAMPLES[sample](PATCH_PX * OVERSAMPLING, PITCH_UM / OVERSAMPLING), OVERSAMPLING
    )
    patch = field[tuple(slice((n - PATCH_PX) // 2, (n + PATCH_PX) // 2) for n in field.shape)]
    gain = np.vdot(patch.astype(complex), truth) / np.sum(np.abs(patch) ** 2, dtype=float)
    return -10 * np.log10(np.mean(np.abs(gain * patch - truth) ** 2))


def compare_retrieval(sample: str) -> None:
    holograms = record(sample, 6)
    process = psutil.Process()
    peak = [0]
    checks = []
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
    our_s = checks[-1] - checks[0]
    our_db = psnr(result.amplitude * np.exp(1j * result.phase), sample)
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


if __name__ == "__main__":
    for name in [each for each in sys.argv[1:] if each != "--alone"] or ["cells"]:
        # Each in a process of its own, so that the last one's memory is not counted.
        process = multiprocessing.get_context("spawn").Process(
            target=compare_retrieval, args=[name]
        )
        process.start()
        process.join()
