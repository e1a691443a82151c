"""`unlensed export`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.command import Command, about
from unlensed.app.cli.options import PATH, options_of, parsed
from unlensed.app.cli.progress import monitored
from unlensed.app.common.fields import user_fields
from unlensed.app.export.formats import export
from unlensed.app.export.settings import FORMATS, ExportSettings
from unlensed.app.modalities.given import Geometry
from unlensed.drivers.image_files.reading import Reading

_FOR_FILES = {*Reading.model_fields, "pitch", "step"} - {"channel"}
_UNUSED = {field.key for field in user_fields(Geometry)} - _FOR_FILES
_OPTIONS = [
    *options_of(ExportSettings),
    *about("Image files and videos", *options_of(Geometry, without=_UNUSED)),
]


@click.command("export", cls=Command, params=_OPTIONS)
@click.argument("sources", nargs=-1, required=True, type=PATH)
@click.option("-o", "--out", required=True, type=PATH, help=f"A new file: {', '.join(FORMATS)}")
def command(sources: tuple[Path, ...], out: Path, **values: Any) -> None:
    """Export a result, a run's folder from batch, a run, or image files or a video.
    The name of --out picks the format."""
    geometry = parsed(Geometry, {key: values[key] for key in _FOR_FILES})
    with monitored("exporting") as monitor:
        notes = export(sources, out, parsed(ExportSettings, values), monitor, geometry=geometry)
    click.echo(f"Exported {out}")
    for note in notes:
        click.echo(note)
