"""`unlensed train`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.options import DEVICE, OUT, given, options_of, parsed
from unlensed.app.cli.progress import monitored
from unlensed.app.learning.training import TrainJob
from unlensed.reconstruction.training.settings import TrainSettings


@click.command("train", params=[*options_of(TrainSettings), DEVICE, OUT])
@click.argument("data", required=False)
@click.option("--resume", is_flag=True, help="Go on from the checkpoint in --out")
def command(data: str | None, resume: bool, out: Path, device: str, **values: Any) -> None:
    """Train on DATA: a data set; `simulated`, for endless varied holograms; or, for a
    prior, a folder of pictures. Ctrl-C keeps a checkpoint."""
    if resume and (data or given(values, TrainSettings)):
        raise ValueError(
            "--resume takes the data and the settings from the folder; to train on, use --start"
        )
    if resume:
        job = TrainJob.resuming(out, device)
    elif data:
        job = TrainJob(data, out, parsed(TrainSettings, values), device)
    else:
        raise ValueError("name the data to train on, or give --resume")
    try:
        with monitored("training", "loss") as monitor:
            weights = job.run(monitor)
    except KeyboardInterrupt:
        if out.exists():
            click.echo(f"To go on: unlensed train --resume -o {out}", err=True)
        raise
    click.echo(f"Weights: {weights}, after all {job.settings.steps:,} steps")
