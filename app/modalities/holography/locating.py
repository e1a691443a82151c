"""Finding how far holograms are from their sample."""

from dataclasses import replace

import numpy as np

from unlensed import reconstruction
from unlensed.app.modalities.loaded import Loaded, found_um, range_around
from unlensed.reconstruction.holograms import Holograms
from unlensed.reconstruction.holography.settings import FocusMetric
from unlensed.reconstruction.result import Focus, Monitor

_AS_GOOD = 0.9  # of the top of a focus curve, where the search gives no margin of its own


def _is_plausible(distance_um: float, focus: Focus) -> bool:
    if focus.plausible_um:
        return focus.plausible_um[0] <= distance_um <= focus.plausible_um[1]
    score = np.interp(distance_um, focus.distances_um, focus.scores, 0, 0)
    return bool(score > _AS_GOOD * max(focus.scores))


def locate_holograms(
    loaded: Loaded[Holograms],
    range_um: tuple[float, float] | None,
    metric: FocusMetric,
    device: str,
    monitor: Monitor,
) -> Loaded[Holograms]:
    """Autofocus, unless the user gave the distance. A stored one stays unless it is ruled out."""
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
    advice = loaded.advice + focus.advice
    if stored and focus.distance_um is None:
        note = f"The stored distances were used, as {focus.reason}."
        return replace(loaded, advice=(*advice, note))
    if focus.reversed:
        holograms = replace(holograms, distances_um=holograms.distances_um[::-1])
        advice += ("The frames are in order of falling distance.",)
    if stored and _is_plausible(holograms.distances_um[0], focus):
        return Loaded(holograms, "autofocus" if focus.reversed else "stored", advice)
    return Loaded(holograms.focused_at(found_um(focus)), "autofocus", advice)
