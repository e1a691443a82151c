"""`unlensed calibrate`."""

from pathlib import Path
from typing import Any

import click

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.bench.screen import has_screen
from unlensed.app.cli.command import Command, about
from unlensed.app.cli.operator import ask
from unlensed.app.cli.options import PATH, options_of, parsed
from unlensed.app.modalities.fza import calibration
from unlensed.app.modalities.fza.patterns import NAMES, write_patterns
from unlensed.drivers.image_files.reading import Decoding, Reading


@click.command("calibrate", cls=Command, params=about("Reading files", *options_of(Decoding)))
@click.argument("images", required=False, type=PATH)
@click.option(
    "--bench", metavar="PROFILE", help="A file, or simulated-fza; by default your own bench"
)
@click.option(
    "--keep-psf", is_flag=True, help="Reconstruct with the measured shadows, not the model"
)
@click.option("--display", is_flag=True, help="Also show and measure dots, greys and colours")
@click.option("--take-flat", is_flag=True, help="First take a flat field, with the mask off")
@click.option("--flat", type=PATH, metavar="FILE", help="A saved flat field of the whole sensor")
@click.option("--patterns", type=PATH, help="Only write the pictures to show, into a new folder")
def command(
    images: Path | None,
    bench: str | None,
    keep_psf: bool,
    display: bool,
    take_flat: bool,
    flat: Path | None,
    patterns: Path | None,
    **values: Any,
) -> None:
    """Find the plates' centres, phases and r1 from a point on the axis, and save them in the
    profile.

    IMAGES is a folder of saved frames, named after the patterns, to calibrate from instead."""
    if patterns:
        write_patterns(patterns)
        click.echo(f"Show each in {patterns}, and save its frame by its name: {', '.join(NAMES)}.")
        return
    if take_flat and (images or flat):
        raise ValueError("--take-flat needs the bench's camera; for a saved one, give --flat alone")
    profile, reading = load_profile(bench), Reading(**parsed(Decoding, values).model_dump())
    if flat:
        profile, _ = calibration.saved_flat(profile, calibration.read_flat(flat, reading), bench)
    if images:
        found = calibration.calibrate_from_images(profile, images, reading)
    else:
        with Bench(profile, ask) as connected:
            if take_flat:
                profile, _ = calibration.saved_flat(
                    profile, calibration.take_flat(connected), bench
                )
                connected.profile = profile
            found = (calibration.calibrate_display if display else calibration.calibrate)(connected)
            if has_screen(connected) and not (display or found.fza.fall_off):
                click.echo("Give --display to measure the tilt, fall-off, tones and colours too.")
    psfs = found.psfs if keep_psf else None
    _, saved = calibration.saved_calibration(profile, found.fza, psfs, bench)
    click.echo(f"{found.summary()} {saved}")
