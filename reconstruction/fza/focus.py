"""The object's distance, from how much the plate's shadow has grown: by gap / distance."""

import torch

from unlensed.reconstruction.core.compute import choose_device
from unlensed.reconstruction.fza import admm
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.frames import binned_frames
from unlensed.reconstruction.fza.rings import ZoneRings
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Focus, Monitor, Step, unwatched

_RANGE_GAPS = 10, 3000
_MOST_FITS, _FIT_ITERATIONS = 6, 16
_SETTLED, _JITTER = 0.01, 0.08  # how far a fit moves the outermost ring, in rings
_LEAST_DETAIL = 1.7  # rings; a featureless object has only the first, which its shape decides
_POOR_FIT = 1.5, 0.2  # the misfit over the noise, and over the frames' own spread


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
    rings, least, most = ZoneRings(shadows, frames), plate.gap_um / far_um, plate.gap_um / near_um
    growths, scores = rings.scan(most, least)
    curve = (plate.gap_um / growths).tolist(), scores.tolist()

    def refused(reason: str) -> Focus:
        return Focus(None, reason, *curve)

    if scores.max() < rings.least_score:
        return refused("the frames match this plate at no distance in the range")
    # What the object covers depends on its distance, so it is left open.
    plate = plate.model_copy(update={"object_size_um": None})
    centres_px = [(down, right) for down, right in shadows.binned_centres_px().tolist()]
    grey = Shadows(
        list(frames.cpu().numpy()), shadows.binned_pitch_um, plate, centres_px=centres_px
    )
    growth, step = float(growths[scores.argmax()]), 0.0
    # A picture absorbs part of the error that it starts with, so each fit starts afresh.
    for done in range(_MOST_FITS):
        fit = _fitted(grey, growth, chosen, lambda *_, at=done / _MOST_FITS: monitor(Step(at)))
        step, before = (1 + growth) * fit.r1_error, step
        turned_back = step * before < 0
        settled = 2 * abs(step) * rings.count < (_JITTER if turned_back else _SETTLED)
        growth += step / 2 if turned_back else step
        if settled:
            break
    spread = float(fit.operator.weighted_(fit.frames).std())
    if fit.noise > max(_POOR_FIT[0] * fit.white_noise, _POOR_FIT[1] * spread):
        return refused("the frames fit poorly; check the aperture, r1, the phases and their order")
    if not settled or rings.detail(growth) < _LEAST_DETAIL:
        return refused("the object has too little detail")
    if not least <= growth <= most:
        end = "near" if growth > most else "far"
        return refused(f"the object lies beyond the {end} end of the range, or r1 is off")
    return Focus(plate.gap_um / growth, "", *curve)


def _fitted(grey: Shadows, growth: float, device: torch.device, watch: admm.Watch) -> Fit:
    assert grey.plate
    fit = Fit(grey.focused_at(grey.plate.gap_um / (growth or 1e-12)), device)
    admm.solve(fit, 1, _FIT_ITERATIONS, watch)
    return fit
