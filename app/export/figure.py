"""A figure for a paper: panels with scale bars and colour bars, at an exact size."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import numpy as np

from unlensed.app.common.channels import Channel
from unlensed.app.common.numbers import plain_number
from unlensed.app.common.pictures import ColourMap, colour_table, reduced
from unlensed.app.common.series import Series
from unlensed.app.export.settings import ExportSettings
from unlensed.app.export.views import Panel, scale_bar, views_of
from unlensed.reconstruction.result import Monitor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UM_PER_INCH, _POINTS_PER_INCH = 25_400, 72
_SIDE_INCHES, _LEAST_SIDE_INCHES = 5.0, 2.0  # of a panel, if no width is given
# In type sizes, and fixed: a layout engine draws the figure twice more to find them.
_MARGIN, _BAR_WIDTH, _BAR_LABELS, _LEAST_PICTURE = 0.6, 0.9, 5.6, 5.0
_MOST_PIXELS, _MOST_PANELS = 250e6, 24


@dataclass(frozen=True)
class _Layout:
    """In inches."""

    rows: int
    columns: int
    em: float
    width: float
    height: float
    """Those of one picture."""
    beside: float
    """The room for its colour bar."""

    @property
    def size(self) -> np.ndarray:
        margin = _MARGIN * self.em
        cell = np.array([self.width + self.beside, self.height + margin]) + margin
        return np.asarray(cell * (self.columns, self.rows) + (margin, 0))

    def place(self, index: int, *, of_bar: bool = False) -> tuple[float, float, float, float]:
        """Left, bottom, width and height, as shares of the figure."""
        (row, column), margin = divmod(index, self.columns), _MARGIN * self.em
        left = margin + column * (self.width + self.beside + margin)
        bottom = margin + (self.rows - 1 - row) * (self.height + 2 * margin)
        width = _BAR_WIDTH * self.em if of_bar else self.width
        across, up = self.size
        left += of_bar * (self.width + margin)
        return left / across, bottom / up, width / across, self.height / up


@dataclass(frozen=True)
class FigurePreview:
    rgb: np.ndarray
    size_mm: tuple[float, float]
    size_px: tuple[int, int]
    """Of the figure itself."""
    levels: list[tuple[float, float]]
    """Each panel's."""


def write_figure(
    path: Path, series: Series, settings: ExportSettings, kind: str, monitor: Monitor
) -> None:
    """Of the first time point and, in a sweep or stack, its middle plane."""
    from matplotlib import rc_context

    views = views_of(series, settings)
    layout = _layout(series, views, settings)
    figure, _ = _drawn(series, views, layout, settings, settings.dpi, monitor)
    note = {"Subject" if kind == "pdf" else "Description": json.dumps(series.record)}
    quickly: dict[str, Any] = {"pil_kwargs": {"compress_level": 1}} if kind == "png" else {}
    with rc_context({"pdf.fonttype": 42}):  # journals refuse the default, Type 3
        figure.savefig(path, format=kind, dpi=settings.dpi, metadata=note, **quickly)


def preview_figure(
    series: Series, settings: ExportSettings, room_px: tuple[int, int], monitor: Monitor
) -> FigurePreview:
    """The same figure, at the resolution at which it fills this width and height."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    views = views_of(series, settings)
    layout = _layout(series, views, settings)
    # Below some 3 pixels, type cannot be drawn at all.
    dpi = max(float(min(room_px / layout.size)), 3 / layout.em)
    figure, levels = _drawn(series, views, layout, settings, dpi, monitor)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    width, height = layout.size.tolist()
    return FigurePreview(
        np.asarray(canvas.buffer_rgba())[..., :3].copy(),
        (width * _UM_PER_INCH / 1e3, height * _UM_PER_INCH / 1e3),
        (int(width * settings.dpi), int(height * settings.dpi)),
        levels,
    )


def _layout(series: Series, views: list[Panel], settings: ExportSettings) -> _Layout:
    if len(views) > _MOST_PANELS:
        raise ValueError(f"a figure has at most {_MOST_PANELS} panels")
    em, columns = settings.font_size / _POINTS_PER_INCH, min(settings.columns, len(views))
    has_bars = not all(view.is_colour for view in views)
    beside = has_bars * (_MARGIN + _BAR_WIDTH + _BAR_LABELS) * em
    if settings.width_um:
        width = (settings.width_um / _UM_PER_INCH - _MARGIN * em) / columns - beside - _MARGIN * em
        height = max(width * series.size[0] / series.size[1], _LEAST_PICTURE * em)
        if width < _LEAST_PICTURE * em:
            raise ValueError(
                "width: it leaves no room for the pictures; widen the figure, put fewer panels "
                "in a row, or use smaller type"
            )
    else:
        longest = max(series.size)
        height, width = (max(_SIDE_INCHES * n / longest, _LEAST_SIDE_INCHES) for n in series.size)
    layout = _Layout(math.ceil(len(views) / columns), columns, em, width, height, beside)
    if (pixels := math.prod(layout.size * settings.dpi)) > _MOST_PIXELS:
        raise ValueError(
            f"dpi: the figure would have {pixels / 1e6:.0f} megapixels, and "
            f"{_MOST_PIXELS / 1e6:.0f} is the most"
        )
    return layout


def _drawn(
    series: Series,
    views: list[Panel],
    layout: _Layout,
    settings: ExportSettings,
    dpi: float,
    monitor: Monitor,
) -> tuple[Figure, list[tuple[float, float]]]:
    from matplotlib.figure import Figure

    bar = scale_bar(series, settings.scale_bar_um)
    frame = next(islice(series.frames(monitor), series.shape[1] // 2, None))
    figure, used_levels = Figure(tuple(layout.size), dpi), []
    for index, view in enumerate(views):
        image = view.of(frame)
        colours, levels = view.look(image)
        used_levels.append(levels)
        # Reduced in colour, as averaging values across a wrap of the phase would make some up.
        side_px = math.ceil(max(layout.width, layout.height) * dpi)
        rgb = reduced(view.painted(image, colours, levels), side_px)
        axes = figure.add_axes(layout.place(index))
        _draw_picture(axes, rgb, series, bar, settings.font_size)
        if settings.letters:
            _draw_letter(axes, ascii_lowercase[index], settings.font_size)
        if not view.is_colour:
            axes = figure.add_axes(layout.place(index, of_bar=True))
            _draw_colour_bar(axes, view.channel, colours, levels, settings.font_size)
    return figure, used_levels


def _draw_picture(
    axes: Any, rgb: np.ndarray, series: Series, bar: tuple[float, str], points: float
) -> None:
    from matplotlib.font_manager import FontProperties
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    height_um, width_um = (n * series.grid.step for n in series.size)
    axes.imshow(rgb, extent=(0, width_um, height_um, 0), interpolation="nearest")
    axes.set_axis_off()
    drawn = AnchoredSizeBar(
        axes.transData,
        *bar,
        "lower left",
        pad=0.3,
        borderpad=0.4,
        color="white",
        size_vertical=height_um / 120,
        fontproperties=FontProperties(size=points),
    )
    drawn.patch.set(facecolor="black", alpha=0.6, linewidth=0)
    axes.add_artist(drawn)


def _draw_letter(axes: Any, letter: str, points: float) -> None:
    from matplotlib.offsetbox import AnchoredText

    style = {"size": points, "weight": "bold", "color": "white"}
    drawn = AnchoredText(letter, "upper left", pad=0.25, borderpad=0.4, prop=style)
    drawn.patch.set(facecolor="black", alpha=0.6, linewidth=0)
    axes.add_artist(drawn)


def _draw_colour_bar(
    axes: Any, channel: Channel, colours: ColourMap, levels: tuple[float, float], points: float
) -> None:
    from matplotlib.colorbar import Colorbar
    from matplotlib.colors import ListedColormap, Normalize
    from matplotlib.ticker import FuncFormatter

    bar = Colorbar(
        axes,
        cmap=ListedColormap(colour_table(colours) / 255),
        norm=Normalize(*levels),
        format=FuncFormatter(lambda value, _: plain_number(value, 6).replace("-", "−")),
    )
    unit = f" ({channel.unit})" if channel.unit else ""
    name = channel.name.replace("_", " ").capitalize()
    bar.set_label(name + unit, size=points, labelpad=points / 3, parse_math=False)
    axes.tick_params(labelsize=points, length=points / 3, pad=points / 4)
    axes.locator_params(axis="y", nbins=7)
