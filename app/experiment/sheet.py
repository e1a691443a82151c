"""A figure with a row of pictures for each scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unlensed.app.bench.targets import as_rgb

ROWS_A_SHEET = 6
_CELL_INCHES, _DPI, _MOST_LABEL = 1.6, 200, 22


@dataclass(frozen=True)
class Cell:
    title: str
    picture: np.ndarray
    """(y, x, colour), from 0 to 1."""
    note: str = ""

    @property
    def rgb(self) -> np.ndarray:
        return as_rgb((255 * self.picture).round().astype(np.uint8).squeeze())


def draw_sheet(rows: Sequence[tuple[str, list[Cell]]], stem: Path) -> None:
    """As PNG and PDF. Short rows, which lack a reference, stand to the right."""
    from matplotlib.figure import Figure  # slow to import

    columns = max(len(cells) for _, cells in rows)
    size = _CELL_INCHES * columns + 0.3, (_CELL_INCHES + 0.45) * len(rows)
    figure = Figure(size, layout="constrained")
    grid = figure.add_gridspec(len(rows), columns)
    for row, (name, cells) in enumerate(rows):
        for column, cell in enumerate(cells, columns - len(cells)):
            axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[])
            axes.imshow(cell.rgb, interpolation="none")
            axes.set_title(cell.title, fontsize=10)
            axes.set_xlabel(cell.note, fontsize=9)
            if cell is cells[0]:
                axes.set_ylabel(name[-_MOST_LABEL:], fontsize=9, parse_math=False)
    for suffix in (".png", ".pdf"):
        figure.savefig(stem.with_suffix(suffix), dpi=_DPI)
