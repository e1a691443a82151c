"""`unlensed dataset`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.command import Command
from unlensed.app.cli.options import DEVICE, OUT, geometry_options, options_of, parsed
from unlensed.app.cli.progress import monitored
from unlensed.app.learning.datasets import DatasetJob, summary
from unlensed.app.modalities.given import Geometry
from unlensed.reconstruction.training.settings import PatchSettings

_OPTIONS = [*options_of(PatchSettings), *geometry_options(without=["time_point"]), DEVICE, OUT]


@click.command("dataset", cls=Command, params=_OPTIONS)
@click.argument("sources", nargs=-1, required=True)
def command(sources: tuple[str, ...], out: Path, device: str, **values: Any) -> None:
    """Cut patches from runs, files or videos, or simulate one of the published sets:
    digits-amplitude, text-amplitude, digits-phase or text-phase."""
    job = DatasetJob(sources, out, parsed(PatchSettings, values), parsed(Geometry, values), device)
    with monitored("labelling") as monitor:
        description = job.run(monitor)
    click.echo(f"{out}: {summary(description)}")
