"""`unlensed export`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.options import PATH, options_of, parsed
from unlensed.app.cli.progress import monitored
from unlensed.app.export.formats import export
from unlensed.app.export.settings import FORMATS, ExportSettings


@click.command("export", params=options_of(ExportSettings))
@click.argument("source", type=PATH)
@click.option("-o", "--out", required=True, type=PATH, help=f"A new file: {', '.join(FORMATS)}")
def command(source: Path, out: Path, **values: Any) -> None:
    """Export a result, a run, or a run's folder from batch. The name of --out picks the format."""
    with monitored("exporting") as monitor:
        notes = export(source, out, parsed(ExportSettings, values), monitor)
    click.echo(f"Exported {out}")
    for note in notes:
        click.echo(note)
