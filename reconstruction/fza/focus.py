"""The object's distance, from how much the plate's shadow has grown: by gap / distance."""

from dataclasses import replace

import torch
from torch import Tensor

from unlensed.reconstruction.core.compute import choose_device
from unlensed.reconstruction.fza import admm
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.frames import binned_frames
from unlensed.reconstruction.fza.rings import LEAST_DETAIL, ZoneRings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Focus, Monitor, Step, unwatched

_RANGE_GAPS = 10, 3000
_MOST_FITS, _FIT_ITERATIONS = 6, 16
_SETTLED, _JITTER = 0.01, 0.08  # how far a fit moves the outermost ring, in rings


def autofocus(
    shadows: Shadows,
    range_um: tuple[float, float] | None = None,
    *,
    device: str = "auto",
    monitor: Monitor = unwatched,
) -> Focus:
    """The rings in the frames' spectra give a start, and short reconstructions the last word."""
    plate, chosen = shadows.plate, choose_device(device)
    if not plate or shadows.psfs is not None:
        raise ValueError("a measured PSF holds for one distance, so it cannot be focused")
    near_um, far_um = range_um or (plate.gap_um * _RANGE_GAPS[0], plate.gap_um * _RANGE_GAPS[1])
    if not 0 < near_um < far_um:
        raise ValueError("a range to focus in runs from one positive distance to a larger one")
    frames = binned_frames(shadows, chosen)[0].mean(1)
    rings = (
        ZoneRings(shadows.only(0), frames[:1]) if plate.other_r1_um else ZoneRings(shadows, frames)
    )
    least, most = plate.gap_um / far_um, plate.gap_um / near_um
    growths, scores = rings.scan(most, least)
    curve = (plate.gap_um / growths).tolist(), scores.tolist()

    def refused(reason: str) -> Focus:
        return Focus(None, reason, *curve)

    if scores.max() < rings.least_score:
        return refused("the frames match this plate at no distance in the range")
    # What the object covers depends on its distance, so it is left open.
    plate = plate.model_copy(update={"object_size_um": None, "other_distances_um": ()})
    corrections = shadows.corrections.changed(calibrated_at_um=None)
    grey = replace(shadows.greyed(frames.cpu().numpy()), plate=plate, corrections=corrections)
    growth, step = float(growths[scores.argmax()]), 0.0
    # A picture absorbs part of the error that it starts with, so each fit starts afresh.
    for done in range(_MOST_FITS):
        fit, x = _fitted(grey, growth, chosen, lambda *_, at=done / _MOST_FITS: monitor(Step(at)))
        step, before = (1 + growth) * fit.r1_error, step
        turned_back = step * before < 0
        settled = 2 * abs(step) * rings.count < (_JITTER if turned_back else _SETTLED)
        growth += step / 2 if turned_back else step
        if settled:
            break
    if fit.verdict(x).is_poor:
        return refused("the frames fit poorly; check the aperture, r1, the phases and their order")
    if not settled or rings.detail(growth) < LEAST_DETAIL:
        return refused("the object has too little detail")
    if not least <= growth <= most:
        end = "near" if growth > most else "far"
        return refused(f"the object lies beyond the {end} end of the range, or r1 is off")
    found = plate.model_copy(update={"distance_um": plate.gap_um / growth})
    if shadows.corrections.calibrated_at_um or not found.distance_doubt:
        return Focus(found.distance_um, "", *curve)
    return Focus(found.distance_um, "", *curve, advice=(found.distance_doubt,))


def _fitted(
    grey: Shadows, growth: float, device: torch.device, watch: admm.Watch
) -> tuple[Fit, Tensor]:
    assert grey.plate
    fit = Fit(grey.focused_at(grey.plate.gap_um / (growth or 1e-12)), device)
    return fit, admm.solve(fit, 1, _FIT_ITERATIONS, watch)[0]
