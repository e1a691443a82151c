"""`unlensed evaluate`."""

from pathlib import Path

import click

from unlensed.app.cli.options import DEVICE, OUT, PATH
from unlensed.app.cli.progress import monitored
from unlensed.app.learning.evaluation import EvaluateJob


@click.command("evaluate", params=[DEVICE, OUT])
@click.argument("sets", nargs=-1, required=True, type=PATH)
@click.option(
    "--weights",
    multiple=True,
    type=PATH,
    default=["shipped"],
    help="A file or training folder, or `shipped`; repeat to compare  [default: shipped]",
)
def command(sets: tuple[Path, ...], weights: tuple[Path, ...], out: Path, device: str) -> None:
    """Score ASM and trained networks on the test part of each data set."""
    with monitored("evaluating") as monitor:
        table = EvaluateJob(sets, weights, out, device).run(monitor)
    click.echo(table)
