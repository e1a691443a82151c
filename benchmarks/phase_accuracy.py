"""Optical path against the truth, beside HoToPy's nonlinear Tikhonov on the same frames."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.timing import seconds
from tests import true_phase as bench
from unlensed.reconstruction import Holograms, reconstruct
from unlensed.reconstruction.result import Reconstruction

KINDS = "cells", "touching", "thick", "wide", "lone", "beads", "steps", "stained"
_LOW_FREQUENCY_WEIGHTS = 1e-5, 1e-4, 1e-3, 1e-2
_MARGIN_PX = 64


def tikhonov(holograms: Holograms, weight: float) -> Reconstruction:
    """For a clear sample that only delays the light, with its own stopping rule."""
    from hotopy.holo import Constraints, Tikhonov

    optics, inner = holograms.optics, slice(_MARGIN_PX, -_MARGIN_PX)
    frames = np.array([frame / frame.mean() for frame in holograms.frames], np.float32)
    frames = np.pad(frames, [(0, 0), *[(_MARGIN_PX,) * 2] * 2], constant_values=1)
    fresnel = optics.pitch_um**2 / (optics.wavelength_um * np.array(holograms.distances_um))
    solve = Tikhonov(frames.shape[1:], fresnel, alpha=(weight, 0.1))
    phase = solve(frames, Constraints(phase_min=0)).numpy()[inner, inner]
    return Reconstruction.of(np.ones_like(phase), phase)


def scored(method: Callable[[], Reconstruction], kind: str) -> tuple[float, float, float]:
    """The error, the integral's share, and the better of two times."""
    results: list[Reconstruction] = []
    time_s = min(seconds(lambda: results.append(method())) for _ in range(2))
    share, error = bench.path_errors(results[0], kind)
    return error, share, time_s


if __name__ == "__main__":
    print("| Sample | `multi-height` | `istaholo`, one frame | `compressive` | HoToPy | Speed |")
    print("|---" * 6 + "|")
    for kind in KINDS:
        # Without drift, which HoToPy does not correct. It gets its best weight for each sample.
        heights_um = (bench.DISTANCE_UM + each for each in bench.SIX)
        stack = bench.counted([bench.light_of(*bench.specimen(kind), z) for z in heights_um])
        ours = [
            scored(partial(reconstruct, frames, name, device="cpu"), kind)
            for name, frames in (
                ("multi-height", stack),
                ("istaholo", stack.only(0)),
                ("compressive", stack),
            )
        ]
        errors = {w: bench.path_errors(tikhonov(stack, w), kind)[1] for w in _LOW_FREQUENCY_WEIGHTS}
        theirs = scored(partial(tikhonov, stack, min(errors, key=errors.get)), kind)
        cells = [f"{s:.0%} / {e:.0%}, {t:.2f} s".replace("%", " %") for e, s, t in (*ours, theirs)]
        print(f"| {kind.capitalize()} | {' | '.join(cells)} | {theirs[2] / ours[0][2]:.1f}× |")
