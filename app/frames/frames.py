"""A source of frames on named axes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.app.bench.profile import Profile
from unlensed.app.frames.stack import Stack
from unlensed.app.frames.wavelengths import in_rgb
from unlensed.app.runs.shots import CHANNEL, TIME, Index
from unlensed.drivers.image_files import Intent
from unlensed.drivers.image_files.reading import Reading
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.core.still_background import median_background

FRAME = "frame"
"""The axis of frames whose source does not say what sets them apart. The user's options decide."""

Choice = Mapping[str, int | str | None]
"""What a user chose on each axis: a number from 1, a label, or None for the default."""


class Frames(ABC):
    """Frames on named axes, such as time, position, height and channel. Pixels are read lazily.

    A modality takes some axes together, as one `Stack`. The user chooses a point on each of the
    others, or a batch goes through them all. Every source has a time axis, if only of one point.
    """

    profile: Profile | None = None
    """The bench that took them, if the source keeps it."""
    times_s: Sequence[float] | None = None
    """Of each time point from the first, if the source states that and no dates."""

    def __init__(self, paths: Sequence[Path], sizes: Mapping[str, int]) -> None:
        self.paths, self.sizes = list(paths), {TIME: 1, **sizes}
        self.labels: dict[str, Sequence[str]] = {}
        """The names of an axis's points, where it has them."""
        self.usable: Sequence[int] = range(self.time_points)
        """The time points, from 0, whose stacks are whole or, if none is, the longest one."""
        self.channels_are_lights = False
        """Whether its channels differ only in their light, and so make one stack in colour."""
        self._medians: dict[object, dict[int, np.ndarray]] = {}

    @abstractmethod
    def stack(self, index: Index) -> Stack:
        """The frames at this time point and on these other points, along all remaining axes."""

    def read_as(self, reading: Reading, intent: Intent) -> "Frames":
        """The same source, as the user's options say to read it."""
        return self

    @property
    def time_points(self) -> int:
        return self.sizes[TIME]

    @property
    def is_time_lapse(self) -> bool:
        """Whether it has, or was to have, several time points."""
        return self.time_points > 1

    @property
    def finished(self) -> Sequence[int]:
        """The usable time points that will not grow any more."""
        return self.usable

    def locate(self, choice: Choice, together: Collection[str]) -> dict[str, int]:
        """The index of the chosen stack: by default the first whole one, and the first of each."""
        together = (*together, FRAME, *[CHANNEL] * self.channels_are_lights)
        index = {axis: 0 for axis in self.sizes if axis not in together}
        index[TIME] = self.usable[0]
        for axis, chosen in choice.items():
            # Without such labels, a colour is one of each frame's own, which `read_as` takes.
            is_colour = axis == CHANNEL and str(chosen).lower() in COLOURS
            if chosen is not None and (axis in self.labels or not is_colour):
                index[axis] = self._number(axis, chosen)
        return {axis: number for axis, number in index.items() if axis in self.sizes}

    def chosen(self, choice: Choice, together: Collection[str]) -> Stack:
        """The stack at `locate`, with a note if the first time point was passed over."""
        stack = self.stack(index := self.locate(choice, together))
        images = [
            replace(image, still=partial(self._median, index, number))
            for number, image in enumerate(stack.images)
        ]
        stack = replace(stack, images=images)
        if CHANNEL not in together:
            stack = in_rgb(stack)
        if choice.get(TIME) is None and index[TIME] and not stack.notes:
            note = f"{self.cut_short(0)} The first whole one, {index[TIME] + 1}, was used."
            return replace(stack, notes=[note])
        return stack

    def series(self, choice: Choice, together: Collection[str]) -> list[dict[str, int]]:
        """The index of each series in time, less its time point.

        There is one for each point of the axes that are neither chosen nor taken together, such
        as each position. Of the channels, only one is taken.
        """
        first = self.locate(choice, together)
        del first[TIME]
        free = [axis for axis in first if axis != CHANNEL and choice.get(axis) is None]
        points = product(*(range(self.sizes[axis]) for axis in free))
        return [first | dict(zip(free, numbers, strict=True)) for numbers in points]

    def origin(self, index: Index) -> dict[str, Any]:
        """The files and the place that a stack comes from, for a result's record."""
        others = {a: n + 1 for a, n in index.items() if a != TIME and self.sizes[a] > 1}
        return {
            "inputs": [str(path.absolute()) for path in self.paths],
            "time_point": index[TIME] + 1,
            **({"at": others} if others else {}),
            "time": None,
            "short": bool(self.cut_short(index[TIME])),
            "simulated": bool(self.profile and self.profile.simulated),
        }

    def metadata(self) -> dict[str, Any]:
        """What an export of the raw frames records of their source."""
        return {"inputs": [str(path.absolute()) for path in self.paths]}

    def cut_short(self, time_point: int) -> str | None:
        """What is wrong with this time point, if it lacks frames."""
        return None

    def has_frames(self, time_point: int) -> bool:
        return True

    def has_lost_frames(self, time_point: int) -> bool:
        """Whether frames of it were taken and lost, and no later stack makes up for that."""
        return False

    def gap_after_s(self, time_point: int, number: int) -> float | None:
        """The time from this frame of a time point to the next frame, if it is known."""
        return None

    def _median(self, index: Index, number: int) -> np.ndarray:
        """Kept for one series in time, as each of its time points needs the same."""
        series = tuple((axis, at) for axis, at in index.items() if axis != TIME)
        medians = self._medians.get(series, {})
        self._medians = {series: medians}

        def read(place: int) -> np.ndarray:
            return self.stack({**index, TIME: self.usable[place]}).images[number].read()

        if number not in medians:
            medians[number] = median_background(read, len(self.usable))
        return medians[number]

    def _number(self, axis: str, chosen: int | str) -> int:
        size, labels = self.sizes.get(axis, 1), self.labels.get(axis, ())
        noun = "time point" if axis == TIME else axis
        if isinstance(chosen, str):
            known = [label.casefold() for label in labels]
            if chosen.casefold() not in known:
                choices = ", ".join(labels) or f"1 to {size}"
                raise ValueError(f"there is no {noun} {chosen}; choose from {choices}")
            return known.index(chosen.casefold())
        if not 1 <= chosen <= size:
            there = f"there are {size} {noun}s" if size > 1 else f"there is 1 {noun}"
            raise ValueError(f"{there}, so none numbered {chosen}")
        return chosen - 1
