"""`unlensed batch`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from unlensed.app.analysis.measuring import measure_batch
from unlensed.app.cli.command import Command, about
from unlensed.app.cli.measure import SCHEDULER, measuring_options, report
from unlensed.app.cli.options import (
    PATH,
    input_options,
    method_options,
    options_of,
    parsed,
    request_of,
)
from unlensed.app.cli.progress import monitored
from unlensed.app.cli.track import track_each
from unlensed.app.common.result import verdict
from unlensed.app.processing.batch import Outcome, batch
from unlensed.reconstruction.analysis.settings import MeasureSettings
from unlensed.reconstruction.tracking.settings import TrackSettings


@click.command(
    "batch",
    cls=Command,
    params=[
        *input_options(without=["time_point"]),
        *method_options(),
        *measuring_options(),
        *about("Tracking", *options_of(TrackSettings, without=["interval"])),
        SCHEDULER,
    ],
)
@click.option("--measure", is_flag=True, help="Also measure each run, into its folder measured")
@click.option("--track", is_flag=True, help="Track each run's swimmers, and reconstruct nothing")
@click.option("-o", "--out", required=True, type=PATH, help="Gets a folder for each run")
def command(
    inputs: tuple[Path, ...],
    out: Path,
    scheduler: str | None,
    measure: bool,
    track: bool,
    **values: Any,
) -> None:
    """Reconstruct every time point of many runs, files or videos. What is already in --out with
    the same settings is skipped, and a bad one does not stop the others."""

    def tell(outcome: Outcome) -> None:
        where = outcome.run.name + (f", time point {at}" if (at := outcome.time_point) else "")
        if outcome.state == "failed":
            click.echo(f"{where}: {outcome.reason}", err=True)
        elif outcome.state == "left out":
            click.echo(f"{outcome.run.name}: {outcome.reason} It was left out.")
        elif outcome.reliable is not None and (outcome.short or not outcome.reliable):
            click.echo(" ".join([f"{where}:", verdict(outcome.reliable), *outcome.advice]))

    request, settings = request_of(values), parsed(MeasureSettings, values)
    if track:
        if (
            measure
            or request.method
            or request.settings
            or settings.model_fields_set - {"interval_s"}
        ):
            raise ValueError("--track takes no method, and no options for measuring")
        track_each(inputs, request, out, parsed(TrackSettings, values), scheduler)
        return
    if parsed(TrackSettings, values).model_fields_set - {"interval_s"}:
        raise ValueError("the options for tracking need --track")
    if settings.model_fields_set and not measure:
        raise ValueError("the options for measuring need --measure")
    with monitored("batch") as monitor:
        if measure:
            outcomes, measured = measure_batch(
                inputs, request, out, settings, scheduler, monitor, tell
            )
        else:
            outcomes, measured = batch(inputs, request, out, scheduler, monitor, tell), []
    counts = Counter(outcome.state for outcome in outcomes)
    click.echo(
        f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed: {out}"
    )
    verdicts = Counter(each.reliable for each in outcomes if each.state in ("done", "skipped"))
    if verdicts:
        words = {True: "reliable", False: "NOT reliable", None: "from a release that did not judge"}
        told = (f"{verdicts[each]} {words[each]}" for each in words if verdicts[each])
        click.echo(f"Results: {', '.join(told)}.")
    if not report(measured) or counts["failed"]:
        click.get_current_context().exit(1)
