"""The real window on the simulated bench: start-up, rates, responsiveness, a long recording."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QDialog

from benchmarks.benches import simulated
from benchmarks.timing import PITCH_UM
from unlensed.app.bench.profile import Profile
from unlensed.app.runs.manifest import read_manifest
from unlensed.app.runs.plan import Plan
from unlensed.app.ui.analysis.objects_panel import ObjectsPanel
from unlensed.app.ui.analysis.tracks_panel import TracksPanel
from unlensed.app.ui.fza.mask_dialog import MaskDialog
from unlensed.app.ui.launch import make_application
from unlensed.app.ui.widgets.steps import Step
from unlensed.app.ui.window import Window

_START_UP = """
import sys
from unlensed.app.cli.main import main
from unlensed.app.ui.bench import session
from unlensed.app.ui.view import viewer

def announce(owner, name):
    method = getattr(owner, name)
    waiting = [name]
    def first(self, *arguments, **options):
        method(self, *arguments, **options)
        if waiting:
            print(waiting.pop(), flush=True)
    setattr(owner, name, first)

announce(session.Session, "_poll_camera")  # the event loop's first timer
announce(viewer.Viewer, "_draw_frame")
announce(viewer.Viewer, "_show")
main()
"""


def start_up_seconds() -> list[float]:
    """Until the window is usable, until its first frame, and until its first reconstruction."""
    start, times = time.perf_counter(), []
    with subprocess.Popen([sys.executable, "-c", _START_UP], stdout=subprocess.PIPE) as program:
        for _ in range(3):
            program.stdout.readline()
            times.append(time.perf_counter() - start)
        program.terminate()
    return times


def spin(until: Callable[[], object], each: Callable[[], object] = lambda: None) -> float:
    """Runs the event loop, and returns the longest time for which it was held."""
    loop = QEventLoop()
    timer = QTimer(interval=4, timerType=Qt.TimerType.PreciseTimer)
    ticks = []

    def tick() -> None:
        ticks.append(time.perf_counter())
        each()
        if until():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    return float(np.diff(ticks).max(initial=0))


def rates(window: Window, what: str, each: Callable[[], object] = lambda: None) -> None:
    viewer, start = window.viewer, time.perf_counter()
    before = viewer.camera_rate.total, viewer.result_rate.total
    held_s = spin(lambda: time.perf_counter() > start + 6, each)
    shown, solved = np.subtract((viewer.camera_rate.total, viewer.result_rate.total), before) / 6
    print(f"{what}: camera {shown:.1f} fps, reconstruction {solved:.1f} fps,", end=" ")
    print(f"latency {viewer.latency_s * 1e3:.0f} ms, event loop held {held_s * 1e3:.0f} ms at most")


def live(window: Window, folder: Path) -> None:
    held_s = spin(lambda: window.viewer.result_rate.total > 3)
    print(f"while starting: event loop held {held_s * 1e3:.0f} ms at most")
    rates(window, "whole frame")
    # The pane is not square, so its longer side shows more than 1024 pixels.
    window.panes.camera.look_at(tuple(PITCH_UM * at for at in (1792, 1216, 2816, 2240)))
    rates(window, "zoomed to 1024²")
    print(f"  which reconstructs {window.viewer.picture.values.shape} pixels, plus the margin")
    window.display_bar.shown.setCurrentText("phase")
    rates(window, "the same, phase")
    slider = window.focus_bar.slider
    rates(
        window,
        "the same, while refocusing",
        lambda: slider.setValue(round(200 * np.sin(time.perf_counter()))),
    )
    window.viewer.model.forget_focus()  # out of focus, no later result would be reliable
    window.session.record(Plan(), folder / "stack")
    held_s = spin(lambda: not window.session.activity)
    print(f"while recording a stack: event loop held {held_s * 1e3:.0f} ms at most")


def held_by(
    what: str, act: Callable[[], object], until: Callable[[], object] = lambda: True
) -> None:
    end = time.perf_counter() + 0.3
    QTimer.singleShot(20, act)
    held_s = spin(lambda: time.perf_counter() > end and until())
    print(f"{what}: event loop held {held_s * 1e3:.0f} ms at most", flush=True)


def responsiveness(window: Window, folder: Path) -> None:
    """Through the steps of the work and their dialogs."""
    session, viewer, tools = window.session, window.viewer, window.tools

    def dialogs() -> list[QDialog]:
        return [each for each in window.findChildren(QDialog) if each.isVisible()]

    spin(lambda: not session.activity)
    session.connect_bench(simulated(region="512x512"))
    spin(lambda: viewer.picture and viewer.picture.values.shape == (512, 512))
    for step in Step:
        held_by(f"the page {step.title}", partial(window.steps.go, step))
    held_by(
        "a stack of 512², to its result",
        lambda: session.record(Plan(), folder / "small"),
        lambda: not session.activity and viewer.picture.reliable,
    )
    actions = tools.figure, tools.export, tools.open_run, tools.train, *window.menus.added_tools
    for action in (*actions, tools.guide, tools.set_up):
        held_by(f"opening {action.text()}", action.trigger, dialogs)
        if action is tools.train:
            tools.training.end()
        for dialog in dialogs():
            dialog.close()
    spin(lambda: session.live)


def bursts(window: Window, folder: Path) -> None:
    session = window.session
    spin(lambda: not session.activity)
    for region, rate_hz, frames in (("512x512", 100, 400), ("128x128", 1000, 10_000)):
        session.connect_bench(simulated(region=region, max_rate_hz=rate_hz))
        spin(lambda: session.live and session.bench.camera.frame_count > 3)
        session.bench.camera.adjust(exposure_s=1 / rate_hz)
        held_by(
            f"a burst of {frames} frames of {region}, at up to {rate_hz} a second",
            partial(session.record, Plan(burst=frames), folder / region),
            lambda: not session.activity,
        )


def panels(window: Window, folder: Path) -> None:
    """With many objects, tracks and zones to show."""
    session, viewer = window.session, window.viewer
    objects, tracks = window.findChild(ObjectsPanel), window.findChild(TracksPanel)

    def connect(profile: Profile) -> None:
        spin(lambda: not session.activity)
        window.source.go_live()
        session.connect_bench(profile)
        spin(lambda: session.live and session.bench.camera.frame_count > 3)

    window.record_panel.place.fill("folder", folder)
    window.steps.go(Step.MEASURE)
    connect(simulated("simulated-cells", region="1024x1024"))
    session.record(Plan(), folder / "cells")
    spin(lambda: not session.activity)
    held_by("finding objects", objects.finding.click, lambda: objects.seen)
    print(f"  which finds {len(objects.seen.objects)}")
    held_by("choosing one", partial(objects.table.selectRow, 0))
    held_by("showing them all", objects.back.click, lambda: viewer.picture.analysis)
    held_by("their histogram", partial(objects.tabs.setCurrentWidget, objects.histogram))
    held_by("a region", objects.region.wanted.click)
    held_by("a ruler's profile", partial(window.ruler_panel.profile.set_open, True))
    for tick in (objects.finding, objects.region.wanted, window.ruler_panel.ruler):
        tick.click()
    connect(simulated("simulated-swimmers", region="320x320"))
    tracks.following.click()
    rates(window, "following swimmers")
    tracks.following.click()
    session.record(Plan(burst=12), folder / "swimmers")
    spin(lambda: not session.activity)
    held_by("opening a burst", window.tools.last_run.trigger, window.source.stored)
    held_by("tracking it", tracks.start.click, lambda: tracks.tracked)
    held_by("choosing a track", partial(tracks.table.selectRow, 0))
    (mask := MaskDialog(window.workspace)).show()
    spin(lambda: mask.windowHandle().isExposed())
    mask.form.fill("r1", "100um")
    held_by("a mask of 600 zones a plate", mask.form.changed.emit)
    mask.close()


def zone_plates(window: Window) -> None:
    window.source.go_live()
    window.session.connect_bench(simulated("simulated-fza"))
    spin(lambda: window.viewer.picture and window.viewer.picture.shown == "picture")
    rates(window, "four zone plates, bp")


def long_run(window: Window, folder: Path, frames: int = 10_000) -> None:
    window.session.connect_bench(simulated(region="512x512", max_rate_hz=100))
    spin(lambda: window.session.live)
    processes = [psutil.Process(pid) for pid in (os.getpid(), window.worker.pid)]
    early_mb = []
    solved = window.viewer.result_rate.total

    def held_mb() -> float:
        return sum(process.memory_info().rss for process in processes) / 1e6

    def note(progress: object) -> None:
        if progress.done >= 1000 and not early_mb:
            early_mb.append(held_mb())

    window.session.progressed.connect(note)
    window.session.record(Plan(burst=frames), folder / "burst")
    held_s = spin(lambda: not window.session.activity)
    manifest = read_manifest(folder / "burst")
    written = [(folder / "burst" / frame.file).stat().st_mtime for frame in manifest.frames]
    print(
        f"burst of 512²: {manifest.status}, {len(written)} frames,",
        f"{window.viewer.result_rate.total - solved} reconstructed",
    )
    print(
        f"  written at {1000 / (written[1100] - written[100]):.1f} fps early",
        f"and {1000 / (written[-1] - written[-1001]):.1f} fps late",
    )
    print(f"  memory {early_mb[0]:.0f} MB at frame 1000 and {held_mb():.0f} MB at the end")
    print(f"  event loop held {held_s * 1e3:.0f} ms at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UNLENSED_HOME"] = scratch
        in_full = "--responsiveness" not in sys.argv
        if in_full:
            _, frame_s, picture_s = start_up_seconds()
            print(f"first frame after {frame_s:.1f} s, reconstruction after {picture_s:.1f} s")
        application, main_window = make_application(), Window()
        main_window.show()
        main_window.collector.freeze()
        if in_full:
            live(main_window, Path(scratch))
        for part in (responsiveness, bursts, panels):
            part(main_window, Path(scratch))
        if in_full:
            zone_plates(main_window)
        if in_full and "--short" not in sys.argv:
            long_run(main_window, Path(scratch))
        main_window.close()
