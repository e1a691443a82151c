"""Figures and movies: one channel in a colour map, or three as colour, with a scale bar."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np

from unlensed.app.export.settings import ExportSettings
from unlensed.app.pictures import (
    WRAPPED_LEVELS,
    ColourMap,
    colour_table,
    colours_last,
    display_levels,
    reduced,
    round_length_um,
    to_bytes,
)
from unlensed.app.quantities import DURATION, LENGTH
from unlensed.app.storage.series import UNITS, Series
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.result import Monitor

_FIGURE_INCHES, _FIGURE_DPI, _MOVIE_SIDE_PX, _LEAST_MOVIE_SIDE_PX = 5.0, 300, 1920, 480


@dataclass(frozen=True)
class _View:
    name: str
    part: slice
    wrapped: bool
    colours: ColourMap

    def of(self, frame: np.ndarray) -> np.ndarray:
        return colours_last(frame[self.part]).astype(np.float32, copy=False)

    def levels(self, image: np.ndarray) -> tuple[float, float]:
        return (
            WRAPPED_LEVELS if self.colours == "cyclic" and self.wrapped else display_levels(image)
        )


def _views(series: Series, settings: ExportSettings) -> list[_View]:
    channels, extras = list(series.channels), series.record.get("extras", {})
    if tuple(channels) == COLOURS and not settings.channel:
        return [_View("", slice(None), False, "grey")]
    wanted = settings.channel and settings.channel.lower().replace(" ", "_").replace("-", "_")
    views = []
    for index, name in enumerate(channels):
        wrapped = name == "phase" and not (extras.get("unwrap") or extras.get("flatten"))
        if wanted in (None, name.replace(" ", "_")):
            views.append(
                _View(
                    name,
                    slice(index, index + 1),
                    wrapped,
                    settings.colours or ("cyclic" if wrapped else "grey"),
                )
            )
    if not views:
        raise ValueError(
            f"there is no channel {settings.channel}; choose from {', '.join(channels)}"
        )
    return views


def write_figure(
    path: Path, series: Series, settings: ExportSettings, kind: str, monitor: Monitor
) -> None:
    """Of the first time point and, in a sweep or stack, its middle plane."""
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    views, (height, width) = _views(series, settings)[:3], series.size
    frame = next(islice(series.frames(monitor), series.shape[1] // 2, None))
    width_um, height_um = width * series.scene_pitch_um, height * series.scene_pitch_um
    inches = (
        len(views) * 1.25 * _FIGURE_INCHES,
        _FIGURE_INCHES * float(np.clip(height / width, 0.4, 2)) + 0.4,
    )
    figure = Figure(inches, layout="compressed")
    for axes, view in zip(figure.subplots(1, len(views), squeeze=False)[0], views, strict=True):
        image = view.of(frame)
        (low, high), table = view.levels(image), ListedColormap(colour_table(view.colours) / 255)
        if not view.wrapped:  # averaging across a wrap would make up values
            image = reduced(image, int(2 * _FIGURE_INCHES * _FIGURE_DPI))
        if image.ndim == 3:
            axes.imshow(to_bytes(image, (low, high)), extent=(0, width_um, height_um, 0))
        else:
            drawn = axes.imshow(
                image,
                table,
                vmin=low,
                vmax=high,
                extent=(0, width_um, height_um, 0),
                interpolation_stage="rgba",
            )
            unit = f" ({UNITS[view.name]})" if view.name in UNITS else ""
            figure.colorbar(drawn, ax=axes, label=view.name.replace("_", " ").capitalize() + unit)
        axes.set_axis_off()
        bar_um = round_length_um(width_um / 4)
        bar = AnchoredSizeBar(
            axes.transData,
            bar_um,
            _length(series, bar_um),
            "lower left",
            0.4,
            0.5,
            color="white",
            size_vertical=height_um / 120,
        )
        bar.patch.set(facecolor="black", alpha=0.6, linewidth=0)
        axes.add_artist(bar)
    note = {"Subject" if kind == "pdf" else "Description": json.dumps(series.record)}
    figure.savefig(path, format=kind, dpi=_FIGURE_DPI, metadata=note, bbox_inches="tight")


def write_movie(path: Path, series: Series, settings: ExportSettings, monitor: Monitor) -> None:
    """H.264. All frames share the first one's levels, so that changes are real."""
    import av

    times, depths, *_ = series.shape
    if times * depths < 2:
        raise ValueError("a movie needs a time-lapse, a stack or, of a holographic result, a sweep")
    view = _views(series, settings)[0]
    images: Iterator[np.ndarray] = map(view.of, series.frames(monitor))
    levels = view.levels(first := next(images))
    scale = float(np.clip(max(series.size), _LEAST_MOVIE_SIDE_PX, _MOVIE_SIDE_PX)) / max(
        series.size
    )
    height, width = (max(2 * round(n * scale / 2), 2) for n in series.size)
    with av.open(path, "w", format="mp4") as movie:
        movie.metadata["comment"] = json.dumps(series.record)
        stream = movie.add_stream(
            "libx264",
            Fraction(settings.rate).limit_denominator(1000),
            {"crf": "16", "preset": "veryfast"},
        )
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        for index, image in enumerate(chain([first], images)):
            rgb = to_bytes(image, levels)
            rgb = (
                rgb
                if rgb.ndim == 3
                else cv2.applyColorMap(rgb, colour_table(view.colours)[:, None])
            )
            rgb = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
            words = [f"t = {DURATION.format(series.times_s[index // depths], 4)}"] * (times > 1)
            words += [f"z = {LENGTH.format(series.z_um[index % depths], 5)}"] if depths > 1 else []
            _annotate(rgb, series, "   ".join(words))
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(rgb, np.uint8), "rgb24")))
        movie.mux(stream.encode())


def _annotate(rgb: np.ndarray, series: Series, words: str) -> None:
    (height, width, _), width_um = rgb.shape, series.size[1] * series.scene_pitch_um
    bar_um, line = round_length_um(width_um / 4), max(height, width) // 30
    bar_px = round(bar_um / width_um * width)
    rgb[-2 * line :] //= 3
    cv2.rectangle(
        rgb,
        (line, height - line // 2),
        (line + bar_px - 1, height - line // 2 + line // 6),
        (255, 255, 255),
        cv2.FILLED,
    )
    for text, x in ((_length(series, bar_um), line), (words, width // 2)):
        cv2.putText(
            rgb,
            text.replace("µ", "u"),
            (x, height - line + line // 6),
            cv2.FONT_HERSHEY_SIMPLEX,
            line / 36,
            (255, 255, 255),
            max(line // 16, 1),
            cv2.LINE_AA,
        )


def _length(series: Series, length_um: float) -> str:
    return LENGTH.format(length_um) if series.has_scale else f"{length_um:g} px"
