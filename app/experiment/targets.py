"""Showing a list of pictures on the bench's display, and recording each."""

import re
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from PIL import Image

from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.exposure import auto_expose
from unlensed.app.bench.screen import has_screen, show_on_screen
from unlensed.app.bench.targets import pictures_in, read_target
from unlensed.app.runs.plan import Plan
from unlensed.app.storage.files import checked_writable, new_file
from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.reconstruction.core.saturation import saturated_share

TARGET = "target.png"
"""In a run's folder: what the display showed."""
MAX_TARGETS = 10_000


def check_has_screen(bench: Bench) -> None:
    if not has_screen(bench):
        raise ValueError("this bench's light cannot show pictures; choose a display as its light")


def record_targets(
    bench: Bench,
    targets: Iterable[str | Path],
    plan: Plan,
    folder: str | Path,
    *,
    auto_exposure: bool = True,
    cancel: threading.Event | None = None,
    starting: Callable[[Acquisition, int, int], None] = lambda acquisition, number, count: None,
) -> list[Path]:
    """One run for each picture, or for each in a folder, inside a new folder. Returns the runs.

    `starting` is told of each run, its number from 1, and their count. Whatever ends it, finished
    runs are kept, and the display and the exposure are as they were.
    """
    folder, paths = checked_writable(folder), pictures_in(targets)
    if not 1 <= len(paths) <= MAX_TARGETS:
        raise ValueError(f"give 1 to {MAX_TARGETS:,} pictures as targets, not {len(paths):,}")
    for path in paths:  # so that a bad one is found now, not an hour in
        read_target(path)
    check_has_screen(bench)
    runs, capture = list[Path](), bench.camera.capture
    try:
        with bench.lit(True):
            for number, path in enumerate(paths, 1):
                name = re.sub(r"[^\w-]+", "-", path.stem)[:60]
                runs.append(folder / f"{number:0{len(str(len(paths)))}}_{name}")
                named = plan.model_copy(update={"sample": plan.sample or path.name})
                starting(acquisition := Acquisition(bench, named, runs[-1]), number, len(paths))
                if cancel and cancel.is_set():
                    raise Cancelled("the list of targets was cancelled")
                show_on_screen(bench, pixels := read_target(path))
                if auto_exposure:
                    _expose(bench, cancel)
                acquisition.run()
                with new_file(runs[-1] / TARGET) as part:
                    Image.fromarray(pixels).save(part, "PNG")
    finally:
        bench.camera.configure(capture)
        show_on_screen(bench, None)
    return runs


def _expose(bench: Bench, cancel: threading.Event | None) -> None:
    try:
        auto_expose(bench.camera, cancel)
    except DeviceError:  # a dim target will do, as will a camera that sets its own exposure
        frame = bench.camera.snap(cancel)
        if saturated_share(frame.pixels, frame.full_scale):
            raise
