"""`unlensed reconstruct`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.options import OUT, input_options, method_options, request_of
from unlensed.app.cli.progress import monitored
from unlensed.app.quantities import LENGTH
from unlensed.app.recipe import summary
from unlensed.app.recompute import recompute
from unlensed.app.request import Request
from unlensed.app.storage.files import checked_new
from unlensed.app.storage.recording import Recording
from unlensed.app.storage.results import RECORD, verdict


@click.command("reconstruct", params=[*input_options(), *method_options(), OUT])
def command(inputs: tuple[Path, ...], out: Path, **values: Any) -> None:
    """Reconstruct a run folder or image files. Without --distance, autofocus finds it.

    Given a result's folder or its result.json, compute that result again."""
    request, first = request_of(values), inputs[0]
    checked_new(out)
    with monitored(request.method or "reconstructing") as monitor:
        if (result := first.parent if first.name == RECORD else first).joinpath(RECORD).is_file():
            if request != Request(device=request.device):
                raise ValueError(
                    "a result is computed again from its record alone; give no options"
                )
            record = recompute(result, out, request.device, monitor, inputs=inputs[1:])
        else:
            record = request.into(out, Recording(*inputs), monitor)
    source = record.get("distance_source", "given")
    where = " with a measured PSF"
    if "distances_um" in record:
        where = f" at {record['distances_um'][0]:.6g} µm ({source})"
    elif plate := record["plate"]:
        where = f" at {LENGTH.format(plate['distance_um'], 4)} ({source})"
    click.echo(f"{record['method']}{where}: {out}")
    for line in [*summary(record["report"]), verdict(record["reliable"]), *record["advice"]]:
        click.echo(line)
