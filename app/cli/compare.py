"""`unlensed compare`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.command import Command
from unlensed.app.cli.options import OUT, PATH, input_options, request_of
from unlensed.app.cli.progress import monitored
from unlensed.app.experiment.comparison import compare_methods, summary


@click.command("compare", cls=Command, params=[*input_options(), OUT])
@click.option("--reference", type=PATH, help="The picture that the object showed")
def command(inputs: tuple[Path, ...], reference: Path | None, out: Path, **values: Any) -> None:
    """Put the six FZA methods side by side, with their PSNR and SSIM. INPUTS are runs, a folder of
    runs such as `unlensed targets` makes, or one scene's files."""
    with monitored("comparing") as monitor:
        scores = compare_methods(
            inputs, out, reference=reference, request=request_of(values), monitor=monitor
        )
    click.echo("\n".join([*summary(scores), f"Pictures and scores are in {out}"]))
