"""The tracks from above and in three dimensions, and their speeds."""

from pathlib import Path
from typing import Final

import numpy as np

from unlensed.app.common.quantities import counted
from unlensed.app.tracking.tables import Columns

FIGURE = "tracks.png"
DEPTH_COLOURS: Final = "viridis"
DRAWN_ROWS = 50_000
"""Of more places than this, an even selection is drawn."""
_LABELLED = 40


def lines_of(places: Columns) -> dict[int, np.ndarray]:
    """Each track's rows of x, y, z and time point, from the columns of `tracks.csv`."""
    order = np.lexsort([places["time_point"], places["track"]])
    numbers, starts = np.unique(places["track"][order], return_index=True)
    rows = np.column_stack([places[name] for name in ("x_um", "y_um", "z_um", "time_point")])[order]
    return dict(zip(numbers.tolist(), np.split(rows, starts[1:]), strict=False))


def draw_tracks(
    path: Path,
    places: Columns,
    speeds: np.ndarray,
    speed_label: str,
    field_um: tuple[float, float],
    range_um: tuple[float, float],
) -> None:
    """`speeds` has one for each track. `field_um` is the frame's height and width."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure
    from mpl_toolkits.mplot3d.art3d import Line3DCollection

    lines, (height_um, width_um) = lines_of(places), field_um
    steps = np.concatenate(
        [np.empty((0, 2, 3)), *(np.stack([x[:-1, :3], x[1:, :3]], 1) for x in lines.values())]
    )
    style = {"array": steps[..., 2].mean(1), "cmap": DEPTH_COLOURS, "norm": Normalize(*range_um)}
    figure = Figure((11, 6))  # laid out by hand, which halves its time
    grid = figure.add_gridspec(
        2, 2, width_ratios=(3, 2), height_ratios=(5, 2), left=0.07, right=0.95, bottom=0.1, top=0.94
    )
    flat = {"xlabel": "x (µm)", "ylabel": "y (µm)", "xlim": (0, width_um), "ylim": (height_um, 0)}
    above = figure.add_subplot(
        grid[:, 0], aspect="equal", title=counted(len(speeds), "track"), **flat
    )
    drawn = LineCollection(list(steps[..., :2]), linewidths=1.5, capstyle="round", **style)
    figure.colorbar(above.add_collection(drawn, autolim=False), label="From the sensor (µm)")
    for number, line in lines.items() if len(lines) <= _LABELLED else ():
        above.plot(*line[-1, :2], "k.", markersize=4)
        above.annotate(
            str(number), tuple(line[-1, :2]), (3, 3), textcoords="offset points", fontsize=7
        )
    space = figure.add_subplot(grid[0, 1], projection="3d", zlabel="z (µm)", zlim=range_um, **flat)
    space.add_collection(Line3DCollection(steps, **style), autolim=False)
    space.set_box_aspect(None, zoom=0.95)
    space.locator_params(nbins=4)
    spread = figure.add_subplot(grid[1, 1], xlabel=speed_label, ylabel="Tracks")
    speeds = speeds[np.isfinite(speeds)]
    spread.hist(speeds, 24, range=(0, 1.1 * speeds.max(initial=1e-9)), color="#1f5f9e")
    spread.locator_params("y", integer=True)
    figure.savefig(path, format="png", dpi=130)
