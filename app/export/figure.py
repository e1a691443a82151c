"""A figure: a panel for each channel, with scale bars and colour bars."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.common.pictures import colour_table, reduced
from unlensed.app.common.series import Series
from unlensed.app.export.settings import ExportSettings
from unlensed.app.export.views import Panel, scale_bar, views_of
from unlensed.reconstruction.result import Monitor

_DPI, _MOST_PANELS = 300, 3
# In inches, and fixed: a layout engine draws the figure twice more to find them.
_SIDE, _LEAST_SIDE, _MARGIN, _BAR_WIDTH, _BAR_LABELS = 5.0, 2.0, 0.12, 0.2, 0.85


def write_figure(
    path: Path, series: Series, settings: ExportSettings, kind: str, monitor: Monitor
) -> None:
    """Of the first time point and, in a sweep or stack, its middle plane."""
    from matplotlib.figure import Figure

    views = views_of(series, settings)[:_MOST_PANELS]
    frame = next(islice(series.frames(monitor), series.shape[1] // 2, None))
    height, width = (max(_SIDE * n / max(series.size), _LEAST_SIDE) for n in series.size)
    beside = 0 if views[0].is_colour else _MARGIN + _BAR_WIDTH + _BAR_LABELS
    panel = _MARGIN + width + beside
    inches = np.array([len(views) * panel + _MARGIN, height + 2 * _MARGIN])
    figure = Figure(tuple(inches))

    def axes_at(left: float, wide: float) -> Any:
        return figure.add_axes(tuple(np.array([left, _MARGIN, wide, height]) / np.tile(inches, 2)))

    for index, view in enumerate(views):
        left, image = index * panel + _MARGIN, view.of(frame)
        levels = view.levels(image)
        _draw_picture(axes_at(left, width), view.painted(image, levels), series)
        if beside:
            _draw_colour_bar(axes_at(left + width + _MARGIN, _BAR_WIDTH), view, levels)
    note = {"Subject" if kind == "pdf" else "Description": json.dumps(series.record)}
    quickly: dict[str, Any] = {"pil_kwargs": {"compress_level": 1}} if kind == "png" else {}
    figure.savefig(path, format=kind, dpi=_DPI, metadata=note, **quickly)


def _draw_picture(axes: Any, rgb: np.ndarray, series: Series) -> None:
    """Reduced in colour, as averaging values across a wrap of the phase would make some up."""
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    height_um, width_um = (n * series.grid.step for n in series.size)
    rgb = reduced(rgb, round(_SIDE * _DPI))
    axes.imshow(rgb, extent=(0, width_um, height_um, 0), interpolation="nearest")
    axes.set_axis_off()
    bar = AnchoredSizeBar(
        axes.transData,
        *scale_bar(series),
        "lower left",
        pad=0.4,
        borderpad=0.5,
        color="white",
        size_vertical=height_um / 120,
    )
    bar.patch.set(facecolor="black", alpha=0.6, linewidth=0)
    axes.add_artist(bar)


def _draw_colour_bar(axes: Any, view: Panel, levels: tuple[float, float]) -> None:
    from matplotlib.colorbar import Colorbar
    from matplotlib.colors import ListedColormap, Normalize

    unit = f" ({view.channel.unit})" if view.channel.unit else ""
    label = view.channel.name.replace("_", " ").capitalize() + unit
    colours = ListedColormap(colour_table(view.colours) / 255)
    Colorbar(axes, cmap=colours, norm=Normalize(*levels), label=label)
