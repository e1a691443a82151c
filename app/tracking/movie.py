"""A run, files or a video as the movie in which swimmers are tracked."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from unlensed.app.common.quantities import LENGTH, counted
from unlensed.app.frames.frames import Frames
from unlensed.app.frames.stack import Stack
from unlensed.app.modalities.holography.loading import load_holograms
from unlensed.app.modalities.loaded import range_around
from unlensed.app.processing.request import Request
from unlensed.app.runs.shots import TIME, Index
from unlensed.reconstruction.colour.holograms import grey
from unlensed.reconstruction.core.still_background import MIN_FRAMES
from unlensed.reconstruction.holograms import Holograms


def as_movie(request: Request) -> Request:
    """Frames that do not say what sets them apart are then time points."""
    if request.geometry.time_point:
        raise ValueError("tracking goes through every time point, so it takes no --time-point")
    intent = replace(request.intent or request.intent_for(()), movie=True)
    return request.model_copy(update={"intent": intent, "median_background": False})


def usual_range_um(holograms: Holograms) -> tuple[float, float]:
    """Around the frames' distance, and well short of any source."""
    near_um, far_um = range_around(distance_um := holograms.distances_um[0])
    return near_um, min(
        far_um, (distance_um + (holograms.optics.source_distance_um or math.inf)) / 2
    )


class Movie:
    """The first frame of each finished time point, at one position. `request` is `as_movie`."""

    def __init__(self, frames: Frames, request: Request, series: Index) -> None:
        self._frames, self._request, self._series = frames, request, series
        self.time_points = list(frames.finished)
        """From 0. Each is a frame of the movie."""
        self.has_background = bool(request.background)
        """Whether the user gave one, in place of what stays still."""
        if len(self) < (1 if self.has_background else MIN_FRAMES):
            hint = "; if its planes are time points, give --axes t" if len(self) == 1 else ""
            raise ValueError(
                f"tracking needs a movie of at least {MIN_FRAMES} time points, and "
                f"{frames.paths[0].name} has {len(self)}{hint}"
            )
        stack = self._stack(0)
        loaded = load_holograms(stack if self.has_background else _bare(stack), request, False)
        self._first, self._located = loaded.frames, loaded.located
        self.holograms = grey(loaded.frames)
        """The first frame, with the optics and references of all."""
        self.advice = list(loaded.advice)
        if lacking := frames.time_points - len(self):
            self.advice.append(f"Left out {counted(lacking, 'time point')} that lacked frames.")
        self.range_um = request.range_um or self._range_around()

    def __len__(self) -> int:
        return len(self.time_points)

    def read(self, number: int) -> np.ndarray:
        """In counts, as `holograms` has its own."""
        pixels = self._stack(number).images[0].read()
        if pixels.shape != self._first.frames[0].shape:
            raise ValueError("its size differs from the first frame's")
        if self.holograms is self._first:
            return pixels
        return grey(replace(self._first, frames=[pixels], background=None)).frames[0]

    @cached_property
    def times_s(self) -> Sequence[float] | None:
        """From the first frame, if the source states them."""
        if stated := self._frames.times_s:
            return [stated[at] - stated[self.time_points[0]] for at in self.time_points]
        if not (began := self._stack(0).images[0].time):
            return None
        dates = (self._stack(number).images[0].time or began for number in range(len(self)))
        times_s = [(date - began).total_seconds() for date in dates]
        return times_s if times_s[-1] > 0 else None

    def _stack(self, number: int) -> Stack:
        index = {**self._series, TIME: self.time_points[number]}
        return self._frames.stack(index).part(0, 1)

    def _range_around(self) -> tuple[float, float]:
        if self._located == "unknown":
            raise ValueError("give the --range of distances to search, such as --range 400um:1.5mm")
        near_um, far_um = usual_range_um(self.holograms)
        ends = " to ".join(LENGTH.format(each, 3) for each in (near_um, far_um))
        self.advice.append(f"No range of depths was given, so {ends} was searched.")
        return near_um, far_um


def _bare(stack: Stack) -> Stack:
    """Without its own background, which the movie's median holds too."""
    references = dict(stack.references)
    references.pop("background", None)
    return replace(stack, references=references)
