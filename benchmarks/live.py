"""How soon twin-free phase is seen: live with `istaholo`, and after the last of six heights.

`python -m benchmarks.live [python] [window] [stack]` runs some or all of the parts.
"""

import gc
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import samples
from benchmarks.benches import simulated
from benchmarks.timing import PITCH_UM, seconds
from benchmarks.window import rates, spin
from unlensed.app.runs.plan import Plan
from unlensed.app.ui.launch import make_application
from unlensed.app.ui.window import Window
from unlensed.reconstruction import reconstruct
from unlensed.reconstruction.following import following

_LIVE_PX, _FRAMES, _VIEW_PX = 512, 32, 1024


def in_python() -> None:
    """The mean rate, with the frames that are solved or checked in full among them."""
    rng, whole = np.random.default_rng(0), samples.holograms((_LIVE_PX, _LIVE_PX + _FRAMES))
    for scene, step_px in (("still", 0), ("moving", 1)):
        lights = (whole.frames[0][:, step_px * k :][:, :_LIVE_PX] for k in range(_FRAMES + 1))
        first, *frames = (
            replace(whole, frames=[rng.poisson(light).astype(np.uint16)]) for light in lights
        )
        with following({}):
            reconstruct(first, "istaholo")
            total_s = sum(seconds(lambda f=frame: reconstruct(f, "istaholo")) for frame in frames)
        print(f"512², {scene}, in Python: {_FRAMES / total_s:.1f} frames a second", flush=True)


def in_window(window: Window) -> None:
    """The simulated camera shares the cores, so its swimmers are few and its rate low."""
    viewer = window.viewer
    swimmers = {"sample": "swimmers", "repeat_px": 256, "max_rate_hz": 15}
    for scene, camera in (("still", {"sample": "cells"}), ("moving", swimmers)):
        window.session.connect_bench(simulated("simulated", "512x512", **camera))
        spin(lambda: window.session.live)
        viewer.use_method("istaholo")
        solved = viewer.result_rate.total
        spin(lambda solved=solved: viewer.result_rate.total > solved + 3)
        rates(window, f"512², {scene}, in the window")
    viewer.use_method(None)


def after_a_stack(window: Window, folder: Path, region: str | None) -> None:
    """From the last frame's exposure. The first time also loads the networks."""
    session, viewer, times = window.session, window.viewer, []
    session.connect_bench(simulated(region=region, sample="cells"))
    for count in range(3):
        spin(lambda: session.bench and not session.activity)
        session.set_live(True)
        spin(lambda: viewer.scene and viewer.scene.passing and viewer.picture)
        if not region:
            left, top, right, bottom = window.panes.visible_um
            sides = np.array([right - left, bottom - top])
            sides *= _VIEW_PX * PITCH_UM / sides.prod() ** 0.5  # the pane is not square
            window.panes.camera.look_at((1500, 1500, *(1500 + sides)))
        solved = viewer.result_rate.total
        spin(lambda solved=solved: viewer.result_rate.total > solved + 2)
        session.record(Plan(), folder / f"{region}-{count}")
        spin(lambda: not viewer.scene.passing and viewer.picture and viewer.picture.reliable)
        times.append(time.time() - viewer.scene.time_s)
    seen, solved = viewer.picture.values.shape, viewer.picture.whole_shape
    print(
        f"six heights, {seen} pixels in view and {solved} solved: reliable after",
        ", ".join(f"{each:.2f}" for each in times),
        "s",
        flush=True,
    )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["python", "window", "stack"]
    if "python" in parts:
        in_python()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UNLENSED_HOME"] = scratch
        if {"window", "stack"} & {*parts}:
            application, main_window = make_application(), Window()
            main_window.show()
            gc.freeze()
            spin(lambda: main_window.session.live and main_window.worker.devices)
            if "stack" in parts:
                after_a_stack(main_window, Path(scratch), "1024x1024")
                after_a_stack(main_window, Path(scratch), None)
            if "window" in parts:
                in_window(main_window)
            main_window.close()
