"""Finding how far holograms are from their sample."""

from dataclasses import replace

import numpy as np

from unlensed import reconstruction
from unlensed.app.modalities.loaded import Loaded, found_um
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.result import Focus, Monitor

_AS_GOOD = 0.9  # a stored distance this near the top of the focus curve is not second-guessed


def range_around(distance_um: float) -> tuple[float, float]:
    """Where to look when the distance is roughly known."""
    return distance_um / 1.5, distance_um * 1.5


def _refocused(holograms: Holograms, focus: Focus) -> Holograms:
    if focus.reversed:
        holograms = replace(holograms, distances_um=holograms.distances_um[::-1])
    return holograms.focused_at(found_um(focus))


def locate_holograms(
    loaded: Loaded[Holograms],
    range_um: tuple[float, float] | None,
    metric: FocusMetric,
    device: str,
    monitor: Monitor,
) -> Loaded[Holograms]:
    """Autofocus, unless the user gave the distance."""
    if loaded.located == "given":
        return loaded
    holograms, stored = loaded.frames, loaded.located == "stored"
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
    if stored and focus.distance_um is None:
        note = f"The stored distances were used, as {focus.reason}."
        return replace(loaded, advice=(*loaded.advice, note))
    order = ("The frames are in order of falling distance.",) if focus.reversed else ()
    return Loaded(_refocused(holograms, focus), "autofocus", loaded.advice + order)
