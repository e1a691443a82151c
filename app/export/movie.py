"""A movie of a time-lapse, a stack or a sweep, with a scale bar."""

import json
from fractions import Fraction
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from unlensed.app.common.quantities import DURATION, LENGTH
from unlensed.app.common.series import Series
from unlensed.app.export.settings import ExportSettings
from unlensed.app.export.views import scale_bar, views_of
from unlensed.reconstruction.result import Monitor

_LEAST_SIDE_PX, _MOST_SIDE_PX = 480, 1920
_H264 = {"crf": "16", "preset": "veryfast"}
_WHITE = 255, 255, 255


def write_movie(path: Path, series: Series, settings: ExportSettings, monitor: Monitor) -> None:
    """All frames share the first one's levels, so that changes are real."""
    import av

    times, depths, *_ = series.shape
    if times * depths < 2:
        raise ValueError("a movie needs a time-lapse, a stack or, of a holographic result, a sweep")
    if len(settings.names) > 1:
        raise ValueError("channel: a movie shows one")
    view = views_of(series, settings)[0]
    images = map(view.of, series.frames(monitor))
    look = view.look(first := next(images))
    bar = scale_bar(series, settings.scale_bar_um)
    longest = max(series.size)
    scale = min(max(longest, _LEAST_SIDE_PX), _MOST_SIDE_PX) / longest
    height, width = (max(2 * round(n * scale / 2), 2) for n in series.size)
    with av.open(path, "w", format="mp4") as movie:
        movie.metadata["comment"] = json.dumps(series.record)
        stream = movie.add_stream("libx264", Fraction(settings.rate).limit_denominator(1000), _H264)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.thread_type = "FRAME"  # so that one frame is encoded while the next is made
        for index, image in enumerate(chain([first], images)):
            # Averaging by area takes far longer, and matters only where the frame really shrinks.
            method = cv2.INTER_LINEAR if 0.9 < scale <= 1 else cv2.INTER_AREA
            rgb = cv2.resize(view.painted(image, *look), (width, height), interpolation=method)
            _annotate(rgb, series, bar, *divmod(index, depths))
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(rgb, np.uint8), "rgb24")))
        movie.mux(stream.encode())


def _annotate(
    rgb: np.ndarray, series: Series, bar: tuple[float, str], time: int, depth: int
) -> None:
    height, width, _ = rgb.shape
    line = max(height, width) // 30
    bar_um, label = bar
    bar_px = round(bar_um / series.grid.step * width / series.size[1])
    rgb[-2 * line :] //= 3
    top = height - line // 2
    cv2.rectangle(rgb, (line, top), (line + bar_px - 1, top + line // 6), _WHITE, cv2.FILLED)
    words = []
    if len(series.times_s) > 1:
        words.append(f"t = {DURATION.format(series.times_s[time], 4)}")
    if len(series.z_um) > 1:
        z_um = series.z_by_time_um[time] if series.z_by_time_um else series.z_um
        words.append(f"z = {LENGTH.format(z_um[depth], 5)}")
    style = cv2.FONT_HERSHEY_SIMPLEX, line / 36, _WHITE, max(line // 16, 1), cv2.LINE_AA
    for text, x in ((label, line), ("   ".join(words), width // 2)):
        cv2.putText(rgb, text.replace("µ", "u"), (x, height - line + line // 6), *style)
