"""Recording beside plain file writes, and a stack beside its own moves and exposures."""

import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.timing import seconds, simulated
from unlensed.app.acquisition import writer_thread
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.acquisition.plan import Plan
from unlensed.app.bench import Bench


def medians(*works: Callable[[Path], object]) -> list[float]:
    """In turns, each into a new folder, with nothing of the last left to be written."""
    times = []
    for work in works * 5:
        with tempfile.TemporaryDirectory() as folder:
            getattr(os, "sync", lambda: None)()
            times.append(seconds(lambda work=work, folder=folder: work(Path(folder))))
    return np.median(np.reshape(times, (5, -1)), axis=0).tolist()


def compare_writing(region: str | None, frames: int) -> None:
    """The camera is replaced by one with no delay, so that the disk sets the pace."""
    with Bench(simulated(region=region)) as bench:
        frame, numbers = bench.camera.snap(), count()
        camera = bench.camera._owner.call(lambda camera: camera)
        camera.read = lambda timeout_s: replace(frame, number=next(numbers))
        writer_thread.QUEUE_BYTES = 2 * frames * frame.pixels.nbytes

        def plain(folder: Path) -> None:
            for index in range(frames):
                (folder / f"{index}.raw").write_bytes(frame.pixels.data)

        our_s, plain_s = medians(
            lambda folder: Acquisition(bench, Plan(burst=frames), folder).run(), plain
        )
    rate = frames * frame.pixels.nbytes / our_s / 1e6
    print(
        f"{frames} frames of {region or 'the whole sensor'}: {rate:.0f} MB/s,",
        f"{plain_s / our_s:.0%} of plain writes",
    )


def compare_stack() -> None:
    with Bench(simulated()) as bench:
        limits = bench.stage.limits
        # Back from the last height to the run-up, forward through the stack, and each settling.
        travel_s = 2 * (50 + limits.backlash_um) / 500 + 7 * limits.settle_s

        def stack(folder: Path) -> None:
            Acquisition(bench, Plan(start_um=0), folder).run()

        stack(warm := Path(tempfile.mkdtemp()))  # the simulator computes each height once
        shutil.rmtree(warm)
        stack_s, exposures_s = medians(stack, lambda _: [bench.camera.snap() for _ in range(6)])
    floor_s = travel_s + exposures_s
    print(
        f"a full-frame stack: {stack_s:.2f} s,",
        f"{stack_s / floor_s:.2f} times its moves, exposures and readouts",
    )


if __name__ == "__main__":
    compare_writing(None, 60)
    compare_writing("2048x2048", 300)
    compare_writing("512x512", 3000)
    compare_stack()
