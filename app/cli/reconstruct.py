"""`unlensed reconstruct`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.command import Command
from unlensed.app.cli.options import OUT, input_options, method_options, request_of
from unlensed.app.cli.progress import monitored
from unlensed.app.common.report_lines import report_lines
from unlensed.app.common.result import verdict
from unlensed.app.processing.recompute import recompute
from unlensed.app.processing.request import Request
from unlensed.app.processing.result_record import modality_of
from unlensed.app.storage.files import checked_new
from unlensed.app.storage.records import RECORD, result_folder


@click.command("reconstruct", cls=Command, params=[*input_options(), *method_options(), OUT])
def command(inputs: tuple[Path, ...], out: Path, **values: Any) -> None:
    """Reconstruct a run, image files, a folder of them or a frame of a video.
    Without --distance, autofocus finds it.

    Given a result's folder or its result.json, compute that result again."""
    request, first = request_of(values), inputs[0]
    checked_new(out)
    with monitored(request.method or "reconstructing") as monitor:
        if (result := result_folder(first)).joinpath(RECORD).is_file():
            if request != Request(device=request.device):
                raise ValueError(
                    "a result is computed again from its record alone; give no options"
                )
            record = recompute(result, out, request.device, monitor, inputs=inputs[1:])
        else:
            record = request.on(request.open(*inputs)).into(out, monitor)
    where = modality_of(record).records.place(record)
    click.echo(f"{record['method']}{where}: {out}")
    for line in [*report_lines(record["report"]), verdict(record["reliable"]), *record["advice"]]:
        click.echo(line)
