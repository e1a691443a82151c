"""Recording beside plain file writes."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from benchmarks.benches import simulated
from benchmarks.timing import seconds
from unlensed.app.acquisition import writer_thread
from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.runs.plan import Plan


def best_times(*works: Callable[[Path], object]) -> list[float]:
    """In turns, each into a new folder, with nothing of the last left to be written.

    Not the median: on a virtual machine, memory that the host took back is slow to fill.
    """
    times = {work: [] for work in works}
    for work in [*works, *reversed(works)] * 3:
        with tempfile.TemporaryDirectory() as folder:
            getattr(os, "sync", lambda: None)()
            times[work].append(seconds(lambda work=work, folder=folder: work(Path(folder))))
    return [min(times[work]) for work in works]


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
            for path in folder.iterdir():  # a run too ends only once it is on the disk
                with path.open("r+b") as file:
                    os.fsync(file.fileno())

        our_s, plain_s = best_times(
            lambda folder: Acquisition(bench, Plan(burst=frames), folder).run(), plain
        )
    rate = frames * frame.pixels.nbytes / our_s / 1e6
    print(
        f"{frames} frames of {region or 'the whole sensor'}: {rate:.0f} MB/s,",
        f"{plain_s / our_s:.0%} of plain writes",
    )


if __name__ == "__main__":
    compare_writing(None, 60)
    compare_writing("2048x2048", 300)
    compare_writing("512x512", 3000)
