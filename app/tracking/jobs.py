"""What the window asks its reconstruction process to track. It imports without torch."""

import copy
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unlensed.app.common.quantities import counted
from unlensed.app.common.viewport import Viewport
from unlensed.app.processing.request import Request
from unlensed.app.tracking import tables
from unlensed.app.tracking.figure import DRAWN_ROWS, lines_of
from unlensed.app.tracking.movie import usual_range_um
from unlensed.app.tracking.tracking import Tracked, track
from unlensed.reconstruction.colour.holograms import grey
from unlensed.reconstruction.core.pixels import checksums
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.optics import Optics
from unlensed.reconstruction.result import Monitor
from unlensed.reconstruction.tracking.settings import TrackSettings
from unlensed.reconstruction.tracking.shadow import Shadow

if TYPE_CHECKING:
    from unlensed.reconstruction.tracking.live import LiveTracker


@dataclass(frozen=True)
class Trails:
    """Tracks as the window draws them."""

    lines: dict[int, np.ndarray]
    """By their numbers: rows of x and y, in the frame's pixels from its corner, then z in µm, and
    then the time point."""
    range_um: tuple[float, float]
    text: str


@dataclass(frozen=True)
class TrackMovie:
    paths: tuple[Path, ...]
    request: Request
    settings: TrackSettings
    out: Path

    def run(self, monitor: Monitor) -> tuple[Tracked, Trails, tables.Columns]:
        """Also gives the table of speeds."""
        tracked = track(self.paths, self.request, self.out, self.settings, None, monitor)[0]
        summary = tracked.summary
        every = int(summary["swimmers_per_frame"] * summary["frames"]) // DRAWN_ROWS + 1
        lines = lines_of(tables.read_table(tracked.folder / tables.TRACKS, every))
        (height, width), (near_um, far_um) = summary["shape"], summary["range_um"]
        shadow = Shadow(Optics(**summary["optics"]), (height, width), (near_um, far_um))
        for line in lines.values():
            line[:, :2] = shadow.on_the_sensor_px(line)[:, ::-1] + 0.5
        return tracked, Trails(lines, (near_um, far_um), " ".join(tracked.lines)), tracked.speeds()


@dataclass
class _Followed:
    """What the process keeps from one picture to the next."""

    circumstances: object = None
    tracker: "LiveTracker | None" = None
    checksum: object = None
    trails: Trails | None = None


_followed = _Followed()


@dataclass(frozen=True)
class FollowInView:
    """Adds each picture's frame to the tracks."""

    range_um: tuple[float, float] | None
    settings: TrackSettings
    device: str
    began_s: float
    """Sets it apart from an earlier one with the same settings."""

    def __call__(self, frames: Holograms, solved: object, viewport: Viewport | None) -> Trails:
        from unlensed.reconstruction.tracking.live import FIRST_FRAMES, LiveTracker  # imports torch

        assert viewport
        frame = grey(frames.only(0))
        range_um, pixels = self.range_um or usual_range_um(frame), frame.frames[0]
        circumstances = (
            self,
            range_um,
            frame.optics,
            viewport.rows,
            viewport.columns,
            viewport.binning,
        )
        if circumstances != _followed.circumstances or not _followed.tracker:
            own = copy.deepcopy(replace(frame, background=None))  # its memory is only lent
            _followed.tracker = LiveTracker(own, range_um, self.settings, self.device)
            _followed.circumstances, _followed.trails = circumstances, None
        if (checksum := checksums([pixels])) == _followed.checksum and _followed.trails:
            return _followed.trails  # of a frame that is only drawn again
        shadow, lines = Shadow(frame.optics, frame.shape, range_um), {}
        _followed.circumstances = None  # a tracker that fails is not used again
        tracks = _followed.tracker.add(pixels, time.monotonic())
        _followed.circumstances = circumstances
        for each in tracks:
            places = (shadow.on_the_sensor_px(each.places_um)[:, ::-1] + 0.5) * viewport.binning
            places += viewport.columns.start, viewport.rows.start
            lines[each.number] = np.column_stack([places, each.places_um[:, 2], each.frames])
        is_ready = _followed.tracker.frame_count >= FIRST_FRAMES + self.settings.shortest - 1
        text = (
            f"Following {counted(len(lines), 'swimmer')}."
            if is_ready
            else "Learning what stays still…"
        )
        _followed.checksum, _followed.trails = checksum, Trails(lines, range_um, text)
        return _followed.trails
