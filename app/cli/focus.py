"""`unlensed focus`."""

import json
from pathlib import Path
from typing import Any

import click
import numpy as np

from unlensed import reconstruction
from unlensed.app.cli.command import Command
from unlensed.app.cli.options import input_options, request_of
from unlensed.app.cli.progress import monitored
from unlensed.app.common.quantities import LENGTH
from unlensed.reconstruction.result import Focus

_PLOT_ROWS, _PLOT_COLUMNS = 10, 72


@click.command("focus", cls=Command, params=input_options(without=["distance"]))
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the focus curve")
def command(inputs: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """Find the first frame's distance from the sample, or an FZA object's from the plate.
    A stack of files needs --step."""
    request = request_of(values)
    work = request.on(request.open(*inputs))
    loaded = work.modality.load(work.stack, request, False)
    for line in loaded.advice:
        click.echo(line, err=True)
    with monitored("autofocus") as monitor:
        focus = reconstruction.autofocus(
            loaded.frames,
            request.range_um,
            metric=request.metric,
            device=request.device,
            monitor=monitor,
        )
    for line in focus.advice:
        click.echo(line, err=True)
    if as_json:
        found = {"distance_um": focus.distance_um, "reason": focus.reason or None}
        curve = {"distances_um": focus.distances_um, "scores": focus.scores}
        click.echo(json.dumps(found | {"reversed": focus.reversed, "curve": curve}))
        return
    click.echo(_plot(focus))
    if focus.distance_um is None:
        click.echo(f"No focus: {focus.reason}.")
    else:
        order = " The frames are in order of falling distance." if focus.reversed else ""
        click.echo(f"Focus at {LENGTH.format(focus.distance_um, 4)}.{order}")


def _plot(focus: Focus) -> str:
    """The curve as text, on a logarithmic axis of distance."""
    if len(focus.scores) < 2:
        return ""
    place, scores = np.log(focus.distances_um), np.array(focus.scores)
    heights = np.interp(np.linspace(place[0], place[-1], _PLOT_COLUMNS), place, scores)
    columns = np.interp(place, place[[0, -1]], (0, _PLOT_COLUMNS - 1)).round().astype(int)
    np.maximum.at(heights, columns, scores)  # a narrow peak must not fall between two columns
    levels = np.linspace(scores.max(), scores.min(), _PLOT_ROWS + 1)[1:]
    rows = ["".join(np.where(heights >= level, "#", " ")).rstrip() for level in levels]
    near, far = (LENGTH.format(focus.distances_um[end], 3) for end in (0, -1))
    return "\n".join([*rows, near + far.rjust(_PLOT_COLUMNS - len(near))])
