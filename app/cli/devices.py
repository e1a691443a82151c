"""`unlensed devices`."""

from typing import get_args

import click

from unlensed.app.bench.discovery import genicam_cameras, missing_extras, serial_ports
from unlensed.app.bench.profile_files import own_profile_path
from unlensed.drivers.registry import Kind, driver_names


@click.command("devices")
def command() -> None:
    """List cameras, ports and drivers, and say what is missing. Nothing is sent to any port."""
    cameras, path = genicam_cameras(), own_profile_path()
    found = [
        f"{each.name}, serial number {each.serial_number} ({each.producer})"
        for each in cameras.found
    ]
    ports = [f"{port}: {description}" for port, description in serial_ports().items()]
    extras = [f'{extra} needs: pip install ".[{extra}]"' for extra in missing_extras()]
    sections = {
        "GenICam cameras": found + cameras.problems,
        "Serial ports": ports or ["None. Check the stage's cable and its USB driver."],
        "Drivers": [f"{kind}: {', '.join(driver_names(kind))}" for kind in get_args(Kind)] + extras,
        "Your bench": [
            str(path) if path.exists() else f"None yet; the window's set-up saves {path}"
        ],
    }
    for title, lines in sections.items():
        click.echo("\n  ".join([title, *lines]))
