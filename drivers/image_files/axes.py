"""Which axis of a set of files is time, position, height or channel, where they leave it open."""

import math
from dataclasses import dataclass

import numpy as np

from unlensed.drivers.image_files.file_lists import FileList
from unlensed.drivers.image_files.planes import (
    CHANNEL,
    HEIGHT,
    POSITION,
    TIME,
    UNKNOWN,
    UnreadableImage,
)
from unlensed.drivers.image_files.reading import Reading

SAMPLE = "s"
"""The axis of a pixel's colours."""
_LEAST_STEP_UM = 1.0


@dataclass(frozen=True)
class Intent:
    """What the user's other options say of axes that the files leave open."""

    stack: bool = False
    """The frames include a stack, as a step or a plate's phases show."""
    distances_um: tuple[float, ...] = ()
    movie: bool = False
    """They include time points."""
    all_channels: bool = False
    """A stack takes in every channel, unless the user has chosen one."""
    wavelengths_um: tuple[float, ...] = ()
    """Those that its frames were taken in, if there are several."""

    @property
    def depth(self) -> int | None:
        return len(self.distances_um) if len(self.distances_um) > 1 else None


class NamedAxes:
    """The axes as the user tells them, or else as the files and the user's intent suggest."""

    def __init__(self, files: FileList, reading: Reading, intent: Intent) -> None:
        self._planes, self._reading, self._intent = files.planes, reading, intent
        self._name, self._file_count = files.name, files.count
        self._keeps_positions_apart = files.positions > 1
        self.sizes = (*files.planes.sizes, files.planes.samples)
        self.notes: list[str] = []
        self.question: str | None = None
        """What to ask before the stack is taken as one, if nothing says that it is."""
        self.letters = self._told_axes(reading.axes) if reading.axes else self._inferred_axes()
        """One for each of the planes' axes and, last, for their samples."""

    def count(self, letter: str) -> int:
        return math.prod(n for x, n in zip(self.letters, self.sizes, strict=True) if x == letter)

    def _inferred_axes(self) -> str:
        planes, reading, intent = self._planes, self._reading, self._intent
        axes = [*planes.axes, SAMPLE]

        def open_axes() -> list[int]:
            return [axis for axis, letter in enumerate(axes) if letter == UNKNOWN]

        if intent.wavelengths_um and planes.samples == 1 and CHANNEL not in axes:
            self._place_wavelengths(axes)
        if HEIGHT not in axes and (intent.stack or intent.depth):
            for axis in self._height_axes(open_axes()):
                axes[axis] = HEIGHT
        elif axes == [UNKNOWN, SAMPLE] and self._z_steps_one_way():
            axes[0] = HEIGHT
        only_called_channels = axes == [CHANNEL, SAMPLE] and not planes.channel_names
        in_colour = bool(intent.wavelengths_um)
        if only_called_channels and intent.movie and not (reading.channel or in_colour):
            axes[0] = TIME
        by_colour = reading.colour is not None
        wanted = {
            TIME: intent.movie,
            POSITION: reading.position and not self._keeps_positions_apart,
            CHANNEL: reading.channel and planes.samples == 1 and not by_colour,
        }
        for letter, is_wanted in wanted.items():
            if is_wanted and letter not in axes and open_axes():
                axes[open_axes()[-1 if letter == CHANNEL else 0]] = letter
        count = math.prod(self.sizes[axis] for axis in open_axes())
        if open_axes() and HEIGHT in axes:
            if TIME not in axes:
                self.notes.append(
                    f"The {count} stacks were taken as time points; --axes can say otherwise."
                )
            return "".join(axes).replace(UNKNOWN, TIME if TIME not in axes else CHANNEL)
        if open_axes():
            self.question = (
                f"nothing says whether the {count} frames are heights or time points; for "
                "time points give --axes t"
            )
        elif only_called_channels and CHANNEL in axes and not (reading.channel or in_colour):
            self.question = (
                f"the file calls its {self.sizes[0]} planes channels; if they are, choose one "
                "with --channel"
            )
        return "".join(axes).replace(UNKNOWN, HEIGHT)

    def _place_wavelengths(self, axes: list[str]) -> None:
        """An open axis that is as long as the wavelengths are many, beside another, is theirs."""
        intent, sizes = self._intent, self._planes.sizes
        unknown = [axis for axis, letter in enumerate(axes) if letter == UNKNOWN]
        if len(sizes) < 2 or (self._reading.bayer or "none") != "none":
            return
        if self._file_count == math.prod(sizes) == math.prod(sizes[axis] for axis in unknown):
            chosen, letter = [] if intent.movie else unknown, HEIGHT  # their names will tell
        else:
            fitting = [axis for axis in unknown if sizes[axis] == len(intent.wavelengths_um)]
            chosen, letter = fitting[-1:], CHANNEL
        for axis in chosen:
            axes[axis] = letter

    def _height_axes(self, unknown: list[int]) -> list[int]:
        """Those that can be the stack that the user speaks of. Time never is."""
        planes, depth = self._planes, self._intent.depth
        others = []
        if not (self._reading.channel or self._intent.wavelengths_um):
            if CHANNEL in planes.axes and not (planes.names_colours or planes.record):
                others.append(planes.axes.index(CHANNEL))
            if planes.samples > 1 and not planes.surely_colour:
                others.append(len(planes.axes))
        choices = [[axis] for axis in (*reversed(unknown), *others)] + [unknown]
        fitting = [x for x in choices if math.prod(self.sizes[axis] for axis in x) == depth]
        return (fitting or choices)[0]

    def _z_steps_one_way(self) -> bool:
        """As in a stack of files that each state their height, and unlike a stage at rest."""
        if self._planes.z_um is None:
            return False
        steps_um = np.diff(np.ravel(self._planes.z_um))
        return bool((steps_um >= _LEAST_STEP_UM).all() or (steps_um <= -_LEAST_STEP_UM).all())

    def _told_axes(self, told: str) -> str:
        planes, letters = self._planes, told.replace("y", "").replace("x", "")
        stated = planes.axes
        if told.startswith("yx"):  # the planes list the axis next to the picture last
            letters = letters[::-1]
        if len(letters) == len(stated) + 1 and planes.samples > 1:
            return letters
        if len(letters) < len(stated) and self._file_count > 1:  # it describes each file
            others = TIME if TIME not in letters else HEIGHT if HEIGHT not in letters else POSITION
            if len(letters) == 1 and set(stated) == {UNKNOWN} and "y" not in told:
                others = letters
            letters = others * (len(stated) - len(letters)) + letters
        if len(letters) != len(stated):
            raise UnreadableImage(
                f"--axes {told} does not fit {self._name}, whose frames lie on "
                f"{len(stated)} axes of lengths {list(planes.sizes)}"
            )
        return letters + SAMPLE
