"""ASM beside PyHoloscope, from a uint16 frame, in single precision, on every core."""

from itertools import count

import numpy as np
import pyholoscope
from scipy import fft

from benchmarks.peers import pyholoscope_holo
from benchmarks.timing import DISTANCE_UM, PITCH_UM, WAVELENGTH_UM, in_alternation
from unlensed.reconstruction import Refocuser

SHAPES = (
    (256, 256),
    (512, 512),
    (1024, 1024),
    (1200, 1920),
    (2048, 2048),
    (3456, 4608),
    (3522, 4650),
)


def compare(shape: tuple[int, int]) -> str:
    frame = np.random.default_rng(0).integers(1000, 4000, shape, np.uint16)
    optics = {"wavelength_um": WAVELENGTH_UM, "pitch_um": PITCH_UM, "distance_um": DISTANCE_UM}
    ours, padded = (Refocuser(shape, **optics, pad=pad, device="cpu") for pad in (False, True))
    theirs, distances_um = pyholoscope_holo(), count(DISTANCE_UM, 0.1)

    def we_refocus() -> None:
        ours.distance_um = next(distances_um)
        ours.amplitude(frame)

    def they_refocus() -> None:
        theirs.depth = next(distances_um) * 1e-6
        pyholoscope.amp(theirs.process(frame))

    cells, rounds = [], 25 if frame.size < 5e6 else 7
    for pair in (
        (lambda: ours.amplitude(frame), lambda: pyholoscope.amp(theirs.process(frame))),
        (lambda: ours.phase(frame), lambda: pyholoscope.phase(theirs.process(frame))),
        (we_refocus, they_refocus),
    ):
        our_s, their_s = in_alternation(rounds, *pair)
        cells.append(f"{our_s * 1e3:.1f} ms, {their_s / our_s:.1f}×")
    (padded_s,) = in_alternation(rounds, lambda: padded.amplitude(frame))
    return f"| {shape[1]} × {shape[0]} | {' | '.join(cells)} | {padded_s * 1e3:.1f} ms |"


if __name__ == "__main__":
    print("| Frame | Amplitude | Phase | New distance | Amplitude, padded |")
    with fft.set_workers(-1):
        for each in SHAPES:
            print(compare(each), flush=True)
