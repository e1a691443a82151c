"""`unlensed track`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.command import Command, about
from unlensed.app.cli.measure import SCHEDULER
from unlensed.app.cli.options import (
    OUT,
    geometry_options,
    input_options,
    options_of,
    parsed,
    range_option,
    request_of,
)
from unlensed.app.cli.progress import monitored
from unlensed.app.processing.request import Request
from unlensed.app.tracking.tracking import Tracked, track, track_batch
from unlensed.reconstruction.tracking.settings import TrackSettings

_RANGE = range_option("How far from the sensor they swim; by default around the --distance")
_UNUSED: dict[str, Any] = {"flat": (), "psf": (), "metric": "rings"}


def _movie_options() -> list[click.Parameter]:
    used = {"inputs", "background", "dark", "device", *(each.name for each in geometry_options())}
    return [each for each in input_options(without=["time_point"]) if each.name in used]


def _report(tracked: Sequence[Tracked]) -> None:
    for each in tracked:
        click.echo("\n".join([f"Tracked: {each.folder}", *each.lines]))


def track_each(
    runs: Sequence[Path],
    request: Request,
    out: Path,
    settings: TrackSettings,
    scheduler: str | None,
) -> None:
    """For `unlensed batch --track`."""
    failures: list[str] = []
    with monitored("tracking") as monitor:
        _report(track_batch(runs, request, out, settings, scheduler, monitor, failures.append))
    if failures:
        click.echo("\n".join(failures), err=True)
        click.get_current_context().exit(1)


@click.command(
    "track",
    cls=Command,
    params=[
        *about("Tracking", _RANGE, *options_of(TrackSettings)),
        *_movie_options(),
        SCHEDULER,
        OUT,
    ],
)
def command(inputs: tuple[Path, ...], out: Path, scheduler: str | None, **values: Any) -> None:
    """Follow swimmers in three dimensions through a burst, a time-lapse, image files or a video.
    What stays still is the background, unless --background gives one.

    Given the same --out again, go on where it was broken off."""
    request, settings = request_of(_UNUSED | values), parsed(TrackSettings, values)
    with monitored("tracking") as monitor:
        tracked = track(inputs, request, out, settings, scheduler, monitor)
    _report(tracked)
