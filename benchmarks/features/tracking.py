"""Tracking swimmers."""

from functools import partial
from pathlib import Path

from benchmarks.features.fronts import Desk
from benchmarks.features.table import OPTICS, SLOW_ROWS, fresh, options, row
from benchmarks.tracking import FRAMES, RANGE_UM, REQUEST, SIDE, plain_scan, write_movie
from unlensed.app import api
from unlensed.app.ui.analysis.tracks_panel import TracksPanel

_FILE = Path("swimmers.ome.tif")


def rows(desk: Desk) -> None:
    for frames in (FRAMES // 5, FRAMES, *[10 * FRAMES] * SLOW_ROWS):
        tracking(desk, frames)


def tracking(desk: Desk, frames: int) -> None:
    write_movie(_FILE, frames)
    near, far = (f"{each}um" for each in RANGE_UM)

    def window() -> float:
        desk.open([_FILE], **OPTICS, distance="800um")
        desk.window.record_panel.place.fill("folder", fresh())
        panel = desk.window.findChild(TracksPanel)
        panel.form.fill_all({"near": near, "far": far})
        return desk.timed(panel.start.click, desk.window.work.told)

    row(
        "`track`",
        f"{SIDE}² × {frames}",
        ("A depth scan with trackpy", partial(plain_scan, _FILE)),
        lambda: api.track(_FILE, REQUEST, fresh()),
        ["track", _FILE, *options(OPTICS), f"--range={near}:{far}", "-o", fresh()],
        window,
    )
