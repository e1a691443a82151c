"""Joins what the user says of a recording's geometry with what it stores, and finds the rest."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from unlensed import reconstruction
from unlensed.app.storage.recording import Recording, Stack, in_number_order
from unlensed.drivers.device import Settings
from unlensed.reconstruction.holograms import Holograms, fits_one_stack
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.optics import MAX_DISTANCE_UM, Optics
from unlensed.reconstruction.result import Focus, Monitor

_AS_GOOD = 0.9  # a stored distance this near the top of the focus curve is not second-guessed
_Distance = Annotated[float, Field(gt=0, le=MAX_DISTANCE_UM)]


class Geometry(Settings):
    wavelength_um: float | None = Field(None, description="Of the light in vacuum, such as 532nm")
    pitch_um: float | None = Field(None, description="Between pixel centres, such as 1.34um")
    medium_index: float | None = Field(None, description="Between sample and sensor; 1 by default")
    distance_um: tuple[_Distance, ...] = Field(
        (),
        description="From sample to sensor: one for each frame, or the first with --step. "
        "For FZA, from object to plate",
    )
    step_um: float | None = Field(None, description="How much further each frame is than the last")
    time_point: int = Field(1, ge=1, description="Which stack of a time-lapse, from 1")

    def optics(self, stored: Optics | None, file_pitch_um: float | None) -> Optics:
        given = self.model_dump(include=set(Optics.model_fields), exclude_none=True)
        values = dict(stored) if stored else {"pitch_um": file_pitch_um} if file_pitch_um else {}
        values |= given
        for name, example in (("wavelength", "532nm"), ("pitch", "1.34um")):
            if f"{name}_um" not in values:
                raise ValueError(f"image files need --{name}, such as --{name} {example}")
        return Optics(**values)


@dataclass(frozen=True)
class Loaded:
    holograms: Holograms
    located: str
    """Where the first frame's distance came from: `given`, `stored`, `autofocus` or `unknown`."""
    advice: tuple[str, ...] = ()


def load(
    recording: Recording,
    geometry: Geometry,
    *,
    whole_stack: bool,
    stack: Stack | None = None,
    dark: tuple[Path, ...] = (),
    background: tuple[Path, ...] = (),
) -> Loaded:
    """Without `whole_stack`, later frames are read only if they can help to find the focus."""
    stack = stack or recording.stack(geometry.time_point - 1)
    optics = geometry.optics(recording.optics, file_pitch_um := stack.images[0].pitch_um)
    count, given, stored = len(stack.images), list(geometry.distance_um), stack.distances_um
    if len(given) not in (0, 1, count):
        raise ValueError(f"there are {len(given)} distances for {count} frames")
    if len(given) > 1 and geometry.step_um is not None:
        raise ValueError("give a distance for each frame or a --step, not both")
    if geometry.step_um is not None:
        _check_order(recording.paths)
    first_um = given[0] if given else stored[0] if stored else 0.0
    if len(given) == count:
        distances_um = given
    elif geometry.step_um is not None:
        distances_um = [first_um + index * geometry.step_um for index in range(count)]
    elif stored:
        distances_um = [first_um + each - stored[0] for each in stored]
    elif whole_stack and count > 1:
        told = "1 distance" if given else "no distances"
        raise ValueError(
            f"there are {count} frames and {told}; give --step, a --distance for each frame, "
            "or a single-frame --method"
        )
    else:
        distances_um = [first_um]
    if (given or stored) and min(distances_um) <= 0:
        raise ValueError(f"that --step puts a frame at {min(distances_um):g} µm from the sample")
    if not whole_stack and (given or not fits_one_stack(count, stack.images[0].shape)):
        distances_um = distances_um[:1]
    stack = Stack(stack.images[: len(distances_um)], distances_um)
    holograms = recording.holograms(stack, optics, dark=dark, background=background)
    if count == 1 and geometry.step_um is not None and holograms.frames[0].ndim == 3:
        raise ValueError(
            f"{stack.images[0].name} is one colour frame, so it has no --step; if its planes are "
            "heights, save them as grey pages"
        )
    advice = []
    if file_pitch_um and not math.isclose(file_pitch_um, optics.pitch_um, rel_tol=0.01):
        advice.append(
            f"The file gives its pitch as {file_pitch_um:g} µm, not {optics.pitch_um:g} µm."
        )
    return Loaded(holograms, "given" if given else "stored" if stored else "unknown", tuple(advice))


def _check_order(paths: list[Path]) -> None:
    """A shell lists z10 before z2."""
    numbered = len({re.sub(r"\d+", "", str(path)) for path in paths}) == 1
    if numbered and paths not in (ordered := in_number_order(paths), ordered[::-1]):
        names = ", ".join(path.name for path in paths[:4])
        raise ValueError(
            f"the files are not in the order of their numbers ({names}); list them by height"
        )


def range_around(distance_um: float) -> tuple[float, float]:
    """Where to look when the distance is roughly known."""
    return distance_um / 1.5, distance_um * 1.5


def refocused(holograms: Holograms, focus: Focus) -> Holograms:
    if focus.distance_um is None:
        return holograms
    if focus.reversed:
        holograms = replace(holograms, distances_um=holograms.distances_um[::-1])
    return holograms.focused_at(focus.distance_um)


def locate(
    loaded: Loaded,
    range_um: tuple[float, float] | None,
    metric: FocusMetric,
    device: str,
    monitor: Monitor,
) -> Loaded:
    """Autofocus, unless the user gave the distance."""
    if loaded.located == "given":
        return loaded
    holograms, stored = loaded.holograms, loaded.located == "stored"
    range_um = range_um or (range_around(holograms.distances_um[0]) if stored else None)
    try:
        focus = reconstruction.autofocus(
            holograms, range_um, metric=metric, device=device, monitor=monitor
        )
    except ValueError as error:  # such as a saturated frame, which ASM can still show
        if not stored:
            raise
        focus = Focus(None, str(error), [], [])
    if stored and focus.scores and not focus.reversed:
        at_stored = np.interp(holograms.distances_um[0], focus.distances_um, focus.scores, 0, 0)
        if focus.distance_um and at_stored > _AS_GOOD * max(focus.scores):
            return loaded
    if focus.distance_um is not None:
        order = ("The frames are in order of falling distance.",) * focus.reversed
        return Loaded(refocused(holograms, focus), "autofocus", loaded.advice + order)
    if not stored:
        raise ValueError(f"autofocus failed: {focus.reason}; give --distance or another --range")
    note = f"The stored distances were used, as {focus.reason}."
    return replace(loaded, advice=(*loaded.advice, note))
