"""AVI, MP4, MOV and Matroska videos, decoded a frame at a time."""

import threading
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files import gamma
from unlensed.drivers.image_files.planes import TIME, Index, Planes, check_count, check_shape
from unlensed.drivers.image_files.reading import Reading

# By the numbers of ITU-T H.273.
_CURVES = {
    **dict.fromkeys((1, 6, 14, 15), gamma.BT709),
    4: gamma.power(2.2),
    5: gamma.power(2.8),
    8: gamma.LINEAR,
    13: gamma.SRGB,
}
_HIGH_DYNAMIC_RANGE = 16, 18
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}  # TIFF's number for each turn anticlockwise
_CONTAINERS = "avi,mov,matroska,asf"  # not the playlists, which open other files and addresses
_NEAR_FRAMES = 8  # decoding this many is no slower than seeking


def open_video(path: Path, reading: Reading) -> list[Planes]:
    video = _Video(path)
    first = video.frame(0)
    layout, bits = first.format, first.format.components[0].bits
    check_shape((first.height, first.width))
    if first.color_trc in _HIGH_DYNAMIC_RANGE and not reading.gamma:
        raise ValueError("it is an HDR video, whose counts are not in proportion to the light")
    is_native = layout.is_bayer or layout.name.startswith("gray")
    colour, grey = ("rgb48le", "gray16le") if bits > 8 else ("rgb24", "gray")
    is_grey = is_native or not np.ptp(first.to_ndarray(format=colour)[::7, ::7], axis=2).any()
    has_luma = layout.components[0].is_luma and not layout.has_palette

    def read(index: Index) -> np.ndarray:
        with video.lock:
            frame = video.frame(index[0])
            if is_native:
                return np.asarray(frame.to_ndarray())
            if is_grey and has_luma:
                converted = video.converter.reformat(frame, format=grey, dst_color_range="JPEG")
                return np.asarray(converted.to_ndarray())
            pixels = np.asarray(video.converter.reformat(frame, format=colour).to_ndarray())
            return pixels[..., 0] if is_grey else pixels

    stated = _CURVES.get(first.color_trc)
    unstated = not (stated or reading.gamma or is_native) and has_luma
    cut = f"{path.name} is cut short; it has {len(video.stamps)} whole frames."
    return [
        Planes(
            (first.height, first.width),
            read,
            TIME,
            (len(video.stamps),),
            samples=1 if is_grey else 3,
            time_s=(np.array(video.stamps) - video.stamps[0]) * video.tick_s,
            white_level=2**bits - 1 if is_native and not layout.is_bayer else None,
            bayer=layout.name.split("_")[1][:4].upper() if layout.is_bayer else None,
            gamma=stated,
            orientation=_ORIENTATIONS.get(round(first.rotation) % 360, 1),
            notes=(gamma.UNSTATED,) * unstated + (cut,) * video.is_cut_short,
            release=video.close,
        )
    ]


class _Video:
    """Finds frames by number. Reading on from the last one needs no seeking."""

    def __init__(self, path: Path) -> None:
        from av.video.reformatter import VideoReformatter

        self.lock, self.converter = threading.RLock(), VideoReformatter()
        self._path = path
        self._container: Any = None
        self._frames: Iterator[Any] = iter(())
        self._last: tuple[int, Any] = -1, None
        stream = self._restart()
        self.tick_s = float(stream.time_base)
        self.is_cut_short = False
        self.stamps, self._keys = self._listed(stream)
        """When each frame is shown, and the numbers of those that decode by themselves."""
        if not self.stamps:
            raise ValueError("it holds no frames")

    def frame(self, number: int) -> Any:
        at = self._last[0]
        key = self._keys[max(bisect_left(self._keys, number + 1) - 1, 0)] if self._keys else 0
        if not self._container or number < at or key > at + _NEAR_FRAMES:
            self._seek(key)
        while self._last[0] < number:
            if (frame := next(self._frames, None)) is None:
                self.close()
                raise ValueError(f"it is cut short before frame {number + 1}")
            stamped = self._keys and frame.pts is not None
            self._last = (
                bisect_left(self.stamps, frame.pts) if stamped else self._last[0] + 1,
                frame,
            )
        if self._last[0] != number or self._last[1].is_corrupt:
            raise ValueError(f"frame {number + 1} is damaged")
        return self._last[1]

    def close(self) -> None:
        with self.lock:
            if self._container:
                self._container.close()
            self._container, self._frames, self._last = None, iter(()), (-1, None)

    def _restart(self) -> Any:
        import av

        self.close()
        self._container = av.open(self._path.absolute(), options={"format_whitelist": _CONTAINERS})
        if not (stream := self._container.streams.best("video")):
            raise ValueError("it holds no video")
        self._frames = self._container.decode(stream)
        return stream

    def _seek(self, key: int) -> None:
        stream = self._container.streams.best("video") if key and self._container else None
        stream = stream or self._restart()
        if key:
            self._container.seek(self.stamps[key], stream=stream)
            self._frames, self._last = self._container.decode(stream), (key - 1, None)

    def _listed(self, stream: Any) -> tuple[list[int], list[int]]:
        """From the file's index if that tells all, and otherwise from one pass without decoding."""
        check_count(stream.frames)
        reordered = stream.codec_context.has_b_frames
        if stream.frames == len(stream.index_entries) > 0 and not reordered:
            found = [(x.timestamp, x.is_keyframe) for x in stream.index_entries if not x.is_discard]
        else:
            found = []
            for packet in self._container.demux(stream):
                if packet.is_corrupt:
                    self.is_cut_short = True
                elif packet.size and not packet.is_discard:
                    found.append(
                        (packet.dts if packet.pts is None else packet.pts, packet.is_keyframe)
                    )
                    check_count(len(found))
            is_avi = self._container.format.name == "avi"
            self._restart()
            if reordered and is_avi:  # AVI does not say when such frames are shown, so no seeking
                return sorted(stamp for stamp, _ in found), []
        found.sort()
        return [stamp for stamp, _ in found], [k for k, (_, key) in enumerate(found) if key]
