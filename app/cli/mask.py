"""`unlensed mask`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.cli.options import OUT, options_of, parsed
from unlensed.app.modalities.fza.mask import MaskDesign
from unlensed.app.modalities.fza.mask_files import write_mask


@click.command("mask", params=[*options_of(MaskDesign), OUT])
def command(out: Path, **values: Any) -> None:
    """Write zone plates as GDSII and SVG, and report their field of view and resolution."""
    click.echo("\n".join([*write_mask(parsed(MaskDesign, values), out), f"Drawn in {out}"]))
