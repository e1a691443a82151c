"""`unlensed calibrate`."""

import click

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.profile_files import load_profile
from unlensed.app.cli.operator import ask
from unlensed.app.modalities.fza.calibration import calibrate, saved_calibration


@click.command("calibrate")
@click.option(
    "--bench", metavar="PROFILE", help="A file, or simulated-fza; by default your own bench"
)
@click.option(
    "--keep-psf", is_flag=True, help="Reconstruct with the measured shadows, not the model"
)
def command(bench: str | None, keep_psf: bool) -> None:
    """Find the plates' centres, phases and r1 from a point on the axis, and save them in the
    profile."""
    profile = load_profile(bench)
    with Bench(profile, ask) as connected:
        found = calibrate(connected)
    _, saved = saved_calibration(profile, found.fza, found.psfs if keep_psf else None, bench)
    click.echo(f"{found.summary()} {saved}")
