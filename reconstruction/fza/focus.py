"""The object's distance, from the size of the plate's shadow."""

from dataclasses import replace

import numpy as np
import torch

from unlensed.reconstruction import fft
from unlensed.reconstruction.compute import choose_device
from unlensed.reconstruction.fza import admm, psf
from unlensed.reconstruction.fza.fit import Fit
from unlensed.reconstruction.fza.frames import binned_frames
from unlensed.reconstruction.fza.operator import Operator
from unlensed.reconstruction.fza.shadows import Shadows
from unlensed.reconstruction.result import Focus, Monitor, Step, unwatched

_RANGE_GAPS = 10, 3000
_STEPS_A_DEPTH, _LEAST_STEPS, _MOST_STEPS = 3, 12, 200
_LEAST_SCORE, _FIT_ITERATIONS = 0.05, 100


def autofocus(
    shadows: Shadows,
    range_um: tuple[float, float] | None = None,
    *,
    device: str = "auto",
    monitor: Monitor = unwatched,
) -> Focus:
    """At the right distance, back-projection keeps the frames' detail, and back-projection through
    plates a quarter turn off loses it. The score is the contrast between the two.

    Distances are tried evenly in 1 / z, as the shadow grows by gap / z.
    """
    plate, chosen = shadows.plate, choose_device(device)
    if not plate or shadows.psfs is not None:
        raise ValueError("a measured PSF holds for one distance, so it cannot be focused")
    near_um, far_um = range_um or (plate.gap_um * _RANGE_GAPS[0], plate.gap_um * _RANGE_GAPS[1])
    if not 0 < near_um < far_um:
        raise ValueError("a range to focus in runs from one positive distance to a larger one")
    frames = binned_frames(shadows, chosen)[0].mean(1, keepdim=True)
    # What the object covers depends on its distance, so it is left open.
    plate = plate.model_copy(update={"object_size_um": None})
    centres_px = [(down, right) for down, right in shadows.binned_centres_px().tolist()]
    grey = Shadows(
        list(frames[:, 0].cpu().numpy()), shadows.binned_pitch_um, plate, centres_px=centres_px
    )
    operator = Operator(grey, chosen)
    spectra = fft.real_spectrum(
        operator.weighted_(frames - frames.mean((2, 3), keepdim=True)), operator.grid
    )
    fy, fx = psf.frequencies(operator.grid, chosen)
    spectra *= operator.placed(torch.hypot(fy, fx).expand_as(spectra)).conj()

    def detail(distance_um: float, turn_deg: float) -> float:
        changes = {
            "distance_um": distance_um,
            "phases_deg": [each + turn_deg for each in plate.phases_deg],
        }
        transfer = psf.transfer(
            replace(grey, plate=plate.model_copy(update=changes)), operator.grid, chosen
        )
        return float(operator.picture((spectra * transfer).sum(0)).square().sum())

    rim_um = min(
        (plate.aperture_um or np.inf) / 2, max(shadows.shape) * shadows.binned_pitch_um / 2
    )
    depth = (
        plate.r1_um / rim_um
    ) ** 2 / 4  # the growth that moves the outermost zone by half its width
    span = plate.gap_um * (1 / near_um - 1 / far_um)
    count = int(np.clip(_STEPS_A_DEPTH * span / depth, _LEAST_STEPS, _MOST_STEPS))
    inverses, scores = np.linspace(1 / far_um, 1 / near_um, count)[::-1], []
    for done, inverse in enumerate(inverses):
        monitor(Step(done / count))
        right, wrong = detail(1 / inverse, 0), detail(1 / inverse, 90)
        scores.append((right - wrong) / (right + wrong))
    best = int(np.argmax(scores))
    curve = ((1 / inverses).tolist(), scores)
    if scores[best] < _LEAST_SCORE:
        return Focus(None, "the frames match this plate at no distance in the range", *curve)
    # The peak is broad, and the crop pulls it outwards, so the last word is the fit's.
    fit = Fit(start := grey.focused_at(1 / inverses[best]), chosen)
    admm.solve(fit, 1, _FIT_ITERATIONS, lambda *_: monitor(Step(1)))
    assert start.plate
    growth = start.plate.magnification * (1 + fit.r1_error) - 1
    if not plate.gap_um / far_um <= growth <= plate.gap_um / near_um:
        end = "near" if growth > plate.gap_um / near_um else "far"
        return Focus(
            None, f"the object lies beyond the {end} end of the range, or r1 is off", *curve
        )
    return Focus(plate.gap_um / growth, "", *curve)
