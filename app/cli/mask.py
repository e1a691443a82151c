"""`unlensed mask`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.options import OUT, options_of, parsed
from unlensed.app.export.mask_files import write_mask
from unlensed.app.mask import Mask


@click.command("mask", params=[*options_of(Mask), OUT])
def command(out: Path, **values: Any) -> None:
    """Write zone plates as GDSII and SVG, and report their field of view and resolution."""
    click.echo("\n".join([*write_mask(parsed(Mask, values), out), f"Drawn in {out}"]))
