"""`unlensed measure`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from unlensed.app.analysis.measuring import Measured, measure
from unlensed.app.analysis.wording import report_lines
from unlensed.app.cli.command import Command, about
from unlensed.app.cli.options import (
    OUT,
    input_options,
    method_options,
    options_of,
    parsed,
    request_of,
)
from unlensed.app.cli.progress import monitored
from unlensed.app.common.fields import user_fields
from unlensed.app.modalities.recipe import Extras
from unlensed.reconstruction.analysis.settings import MeasureSettings

SCHEDULER = click.Option(
    ["--scheduler"], metavar="ADDRESS", help="Of a Dask cluster; by default this machine"
)


def measuring_options() -> list[click.Parameter]:
    options = options_of(MeasureSettings)
    next(each for each in options if each.name == "region").metavar = "X,Y:X,Y[:…]"
    return about("Measuring", *options)


def _method_options() -> list[click.Parameter]:
    saving = {field.key for field in user_fields(Extras)}
    method, *settings = (each for each in method_options() if each.name not in saving)
    assert isinstance(method, click.Option)
    method.help = "By default multi-height for a stack, and istaholo for one hologram"
    return [method, *settings]


def report(measured: Sequence[Measured]) -> bool:
    """Print each summary. Returns whether every time point was measured."""
    for each in measured:
        click.echo("\n".join([f"Measured: {each.folder}", *report_lines(each.summary)]))
        for line in each.summary.get("failed", ()):
            click.echo(line, err=True)
    return not any(each.summary.get("failed") for each in measured)


@click.command(
    "measure",
    cls=Command,
    params=[*measuring_options(), *input_options(), *_method_options(), SCHEDULER, OUT],
)
def command(inputs: tuple[Path, ...], out: Path, scheduler: str | None, **values: Any) -> None:
    """Count, size and weigh the cells or particles of a run, image files, a video or saved
    results. Of a time-lapse, also follow them and find the doubling time.

    Given the same --out again, go on where it was broken off."""
    request, settings = request_of(values), parsed(MeasureSettings, values)
    with monitored("measuring") as monitor:
        measured = measure(inputs, request, out, settings, scheduler, monitor)
    if not report(measured):
        click.get_current_context().exit(1)
