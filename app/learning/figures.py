"""The loss plot and the comparison figure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unlensed.app.storage.files import appearing_whole
from unlensed.app.storage.tables import write_csv

if TYPE_CHECKING:
    from unlensed.reconstruction.training.evaluation import Scores

_PANEL_INCHES, _PLOTTED_POINTS = 1.7, 2000


def plot_losses(losses: Sequence[float], folder: Path) -> None:
    """`loss.csv` and `loss.png`."""
    from matplotlib.figure import Figure

    with appearing_whole(folder / "loss.csv") as part:
        write_csv(part, ("step", "loss"), enumerate(losses, 1))
    axes = (figure := Figure((6, 3.5), layout="constrained")).add_subplot(
        xlabel="Step", ylabel="Loss"
    )
    steps = np.arange(1, len(losses) + 1)
    for points, colour in ((_PLOTTED_POINTS, "#b8cfe5"), (len(losses) ** 0.5, "#1f5f9e")):
        count = min(int(points), len(losses))
        runs = (np.array_split(values, count) for values in (steps, np.array(losses)))
        axes.semilogy(*([run.mean() for run in each] for each in runs), color=colour)
    with appearing_whole(folder / "loss.png") as part:
        figure.savefig(part, format="png")


def draw_comparison(rows: Mapping[str, list[Scores]], path: Path) -> None:
    """A few test samples of each set: the label, then each method in the label's levels."""
    from matplotlib.figure import Figure

    shown = [(name, row, k) for name, row in rows.items() for k in range(len(row[0].truths))]
    columns = len(shown[0][1]) + 1
    figure = Figure((columns * _PANEL_INCHES, len(shown) * _PANEL_INCHES), layout="constrained")
    grid = figure.subplots(
        len(shown), columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []}
    )
    for panels, (name, row, k) in zip(grid, shown, strict=True):
        truth = row[0].truths[k]
        titles = ["label", *(f"{s.method}\n{s.psnr_db:.1f} dB on the set" for s in row)]
        panels[0].set_ylabel(name, fontsize=8, parse_math=False)
        for panel, title, picture in zip(
            panels, titles, [truth, *(s.examples[k] for s in row)], strict=True
        ):
            panel.imshow(picture, "gray", vmin=truth.min(), vmax=truth.max())
            panel.set_title("" if k else title, fontsize=8, parse_math=False)
    figure.savefig(path)
