"""`unlensed targets`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.acquisition.engine import Acquisition
from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.cli.operator import ask
from unlensed.app.cli.options import OUT, PATH, options_of, parsed
from unlensed.app.experiment.targets import record_targets
from unlensed.app.runs.plan import Plan

_OFFERED = {"colour", "average", "notes"}


@click.command(
    "targets", params=[*options_of(Plan, without=Plan.model_fields.keys() - _OFFERED), OUT]
)
@click.argument("pictures", nargs=-1, required=True, type=PATH)
@click.option("--bench", metavar="PROFILE", help="A file, or simulated-fza; by default your own")
@click.option("--keep-exposure", is_flag=True, help="Rather than choose one for each target")
def command(
    pictures: tuple[Path, ...], bench: str | None, keep_exposure: bool, out: Path, **values: Any
) -> None:
    """Show each of PICTURES, or of the pictures in a folder, on the display, and record a run of
    it. `unlensed compare` then scores the methods on them."""

    def starting(acquisition: Acquisition, number: int, count: int) -> None:
        click.echo(f"{number} of {count}: {acquisition.folder.name}")

    plan = parsed(Plan, values)
    with Bench(load_profile(bench), ask) as connected:
        runs = record_targets(
            connected, pictures, plan, out, auto_exposure=not keep_exposure, starting=starting
        )
    click.echo(f"Runs in {out}: {len(runs)}")
