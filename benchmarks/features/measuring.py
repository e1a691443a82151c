"""Counting and weighing the cells of a saved result."""

from functools import partial
from pathlib import Path

from benchmarks.features.fronts import Desk
from benchmarks.features.table import LARGE, SMALL, USUAL, fresh, row
from benchmarks.measuring import culture, ours, plainly, saved
from unlensed.app.ui.analysis.objects_panel import ObjectsPanel


def rows(desk: Desk) -> None:
    for shape, cells in ((SMALL, 20), (USUAL, 500), (LARGE, 5000)):
        image, _ = culture(shape, cells)
        result = saved(image, Path(f"cells{cells}").absolute())
        row(
            f"Measuring {cells:,} cells",
            shape,
            ("scikit-image", partial(plainly, image)),
            partial(ours, image),
            ["measure", result, "-o", fresh()],
            partial(_in_the_window, desk, result),
        )


def _in_the_window(desk: Desk, result: Path) -> float:
    window = desk.window
    desk.timed(lambda: window.open_paths([result]), window.viewer.picture_shown)
    return desk.timed(lambda: window.findChild(ObjectsPanel).save_into(fresh()), window.work.told)
