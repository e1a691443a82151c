"""Following swimmers in three dimensions through a run, files or a video."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.common.errors import explain
from unlensed.app.common.numbers import plain_number
from unlensed.app.common.quantities import counted
from unlensed.app.processing.batch import named_sources, with_absolute_paths
from unlensed.app.processing.request import Request
from unlensed.app.processing.tasks import run_tasks
from unlensed.app.runs.shots import HEIGHT
from unlensed.app.storage.files import appearing_whole
from unlensed.app.storage.records import read_json, reading_record, write_json
from unlensed.app.tracking import tables
from unlensed.app.tracking.figure import DRAWN_ROWS, FIGURE, draw_tracks
from unlensed.app.tracking.movie import as_movie
from unlensed.app.tracking.parts import FORMAT_VERSION, Part, Source, close_movies, planned_parts
from unlensed.drivers.image_files.names import expanded
from unlensed.reconstruction.result import Monitor, Step, portion, unwatched, within
from unlensed.reconstruction.tracking.settings import TrackSettings
from unlensed.reconstruction.tracking.shadow import Shadow
from unlensed.reconstruction.tracking.tracks import reach_of, tracks_of
from unlensed.reconstruction.version import software_version

SUMMARY = "summary.json"
_PLANNING, _SEARCHING = 0.05, 0.95  # how much of the work is done after each
_PACED_PARTS = 5
_TOO_NEAR = (
    "Swimmers this wide cast shadows rather than fringes at this distance, so their depths are NOT "
    "reliable. Use vx and vy alone, or move the sample away from the sensor."
)


@dataclass(frozen=True)
class Tracked:
    """The folder of one movie's tracks."""

    folder: Path
    summary: dict[str, Any]

    def tracks(self) -> tables.Columns:
        """The columns of `tracks.csv`. `pandas.DataFrame` takes them as they are."""
        return tables.read_table(self.folder / tables.TRACKS)

    def speeds(self) -> tables.Columns:
        """The columns of `speeds.csv`, which has a row for each track."""
        return tables.read_table(self.folder / tables.SPEEDS)

    @property
    def lines(self) -> list[str]:
        """The summary in words."""
        summary = self.summary
        text = f"{counted(summary['tracks'], 'track')} in {counted(summary['frames'], 'frame')}"
        if summary["tracks"]:
            text += (
                f", with {plain_number(round(summary['swimmers_per_frame'], 1))} swimmers at a time"
            )
        if summary["median_speed"] is not None:
            text += (
                f". Median speed {plain_number(summary['median_speed'])} {summary['speed_unit']}"
            )
        return [f"{text}.", *summary["advice"]]


def track(
    inputs: str | Path | Sequence[str | Path],
    request: Request | None,
    out: str | Path,
    settings: TrackSettings | None = None,
    scheduler: str | None = None,
    monitor: Monitor = unwatched,
) -> list[Tracked]:
    """Track into a new folder, or go on with one that was broken off.

    Returns one item for each position. A cluster's workers must see the inputs and `out` at the
    same paths.
    """
    request = as_movie(with_absolute_paths(request or Request()))
    settings = settings or TrackSettings()
    paths = tuple(x.absolute() for x in expanded(inputs))
    frames, job, tracked = request.open(*paths), uuid.uuid4().hex, []
    places = frames.series(request.choice, (HEIGHT,))
    try:
        for done, place in enumerate(places):
            names = (
                f"{axis}{n + 1}" for axis, n in place.items() if len({x[axis] for x in places}) > 1
            )
            folder = Path(out).absolute().joinpath(*names)
            share = portion(monitor, done, len(places))
            source = Source(paths, request, tuple(place.items()), job)
            tracked.append(_tracked(source, folder, settings, scheduler, share))
    finally:
        close_movies()
    return tracked


def track_batch(
    runs: Sequence[str | Path],
    request: Request,
    out: Path,
    settings: TrackSettings | None = None,
    scheduler: str | None = None,
    monitor: Monitor = unwatched,
    tell: Callable[[str], None] = lambda failure: None,
) -> list[Tracked]:
    """Track each run, video or folder into `out/<its name>/`. Failures are told, and passed."""
    sources, tracked = named_sources(runs, as_movie(request)), []
    for done, (name, inputs) in enumerate(sources.items()):
        share = portion(monitor, done, len(sources))
        try:
            tracked += track(inputs, request, Path(out) / name, settings, scheduler, share)
        except (ValueError, OSError) as error:
            tell(f"{name}: {explain(error)}")
    return tracked


def _tracked(
    source: Source, out: Path, settings: TrackSettings, scheduler: str | None, monitor: Monitor
) -> Tracked:
    parts = planned_parts(source, settings, out, within(monitor, 0, _PLANNING))
    if (out / SUMMARY).exists():
        with reading_record(out / SUMMARY):
            summary = read_json(out / SUMMARY, FORMAT_VERSION)
        if summary.get("frames") == len(source.movie()):
            return Tracked(out, summary)
    left = [part for part in parts if not part.is_done]
    searching = within(monitor, _PLANNING, _SEARCHING)
    if failures := list(filter(None, run_tasks(left, scheduler, searching))):
        raise ValueError(f"{failures[0]}; run this again to go on with what is left")
    summary = _linked(parts, out, settings, within(monitor, _SEARCHING, 1))
    write_json(out / SUMMARY, summary)
    return Tracked(out, summary)


def _linked(
    parts: list[Part], out: Path, settings: TrackSettings, monitor: Monitor
) -> dict[str, Any]:
    """Write the tables and the figure. Returns the summary."""
    source, size_um, movie = parts[0].source, parts[0].size_um, parts[0].source.movie()
    faults = [fault for part in parts for fault in part.faults()]
    if len(faults) == len(movie):
        raise ValueError(f"no frame can be searched; {faults[0]}")

    def sightings() -> Iterator[np.ndarray]:
        for done, part in enumerate(parts):
            monitor(Step(done / len(parts)))
            yield from part.sightings()

    is_timed = bool(settings.interval_s or movie.times_s)
    even = [(at - movie.time_points[0]) * (settings.interval_s or 1.0) for at in movie.time_points]
    times = even if settings.interval_s else movie.times_s or even
    paced = [part.sightings() for part in parts[:: max(len(parts) // _PACED_PARTS, 1)]]
    reach_um = reach_of(paced, size_um, settings.max_step_um)
    tracks = tracks_of(sightings(), times, reach_um, settings.max_gap, settings.shortest)
    rows = tables.write_tracks(out, tracks, movie.time_points, is_timed=is_timed)
    speeds = tables.read_table(out / tables.SPEEDS)[f"speed_{tables.speed_unit(is_timed=is_timed)}"]
    unit, holograms = "µm/s" if is_timed else "µm a frame", movie.holograms
    height_um, width_um = (n * holograms.optics.pitch_um for n in holograms.shape)
    places = tables.read_table(out / tables.TRACKS, rows // DRAWN_ROWS + 1)
    with appearing_whole(out / FIGURE) as path:
        draw_tracks(path, places, speeds, f"Speed ({unit})", (height_um, width_um), movie.range_um)
    advice = [*movie.advice, *_advice(faults, len(speeds), is_timed=is_timed)]
    if len(speeds) and Shadow(holograms.optics, holograms.shape, movie.range_um).is_too_near(
        size_um
    ):
        advice.append(_TOO_NEAR)
    known = speeds[np.isfinite(speeds)]
    return {
        "format_version": FORMAT_VERSION,
        "software_version": software_version(),
        "inputs": list(map(str, source.inputs)),
        "frames": len(movie),
        "tracks": len(speeds),
        "swimmers_per_frame": rows / len(movie),
        "median_speed": float(np.median(known)) if len(known) else None,
        "speed_unit": unit,
        "optics": holograms.optics.model_dump(mode="json"),
        "shape": list(holograms.shape),
        "range_um": list(movie.range_um),
        "settings": settings.model_dump(mode="json")
        | {"size_um": size_um, "max_step_um": reach_um[0]},
        "advice": advice,
    }


def _advice(faults: list[str], tracks: int, *, is_timed: bool) -> Iterator[str]:
    if faults:
        yield f"Could not search {counted(len(faults), 'frame')}, such as {faults[0]}."
    if not tracks:
        yield "Nothing that moves came into focus. Check the optics and the range of depths."
    elif not is_timed:
        yield "The frames state no times, so speeds are per frame unless the interval is given."
