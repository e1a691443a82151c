"""Point sources beside holobio's `kreuzer3F`, and what looking for a tilt costs.

holobio is no dependency. To time it, `pip install --no-deps --target FOLDER holobio==1.0.2` and put
FOLDER on PYTHONPATH.
"""

import sys
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from unittest.mock import MagicMock

import numpy as np

from benchmarks import samples
from benchmarks.timing import WAVELENGTH_UM, in_alternation, seconds
from unlensed.reconstruction import Holograms, Optics, Refocuser, Tilt, reconstruct
from unlensed.reconstruction.following import following

SHAPE = 1024, 1024
CONES = {
    "Wide cone, NA 0.24, 13×": (6.7, 14_000, 12_900),
    "Wide cone, NA 0.49, 14×": (12.0, 11_000, 10_200),
    "Narrow cone, 1.02×": (1.34, 50_000, 800),
}


def holobio_seconds(frame: np.ndarray, optics: Optics, distance_um: float) -> float | None:
    if not find_spec("holobio"):
        return None
    sys.modules["customtkinter"] = MagicMock()  # its window's toolkit, which the transform ignores
    transform, source_um = import_module("holobio.parallel_rc").kreuzer3F, optics.source_distance_um
    pitches_um = optics.pitch_um, optics.at_sample(distance_um).pitch_um
    arguments = frame.astype(float), WAVELENGTH_UM, *pitches_um, source_um, np.ones(frame.shape)
    return seconds(lambda: transform(source_um - distance_um, *arguments))


def cone(name: str, pitch_um: float, source_um: float, distance_um: float) -> str:
    frame = samples.holograms(SHAPE).frames[0]
    optics = Optics(wavelength_um=WAVELENGTH_UM, pitch_um=pitch_um, source_distance_um=source_um)
    holograms, distances_um = Holograms([frame], [distance_um], optics), count(distance_um, 0.1)
    moving = Refocuser(SHAPE, **dict(optics), distance_um=distance_um)

    def refocus() -> None:
        moving.distance_um = next(distances_um)
        moving.amplitude(frame)

    with following({}):
        live_s, new_s = in_alternation(5, lambda: reconstruct(holograms, "asm").amplitude, refocus)
    peer_s = holobio_seconds(frame, optics, distance_um)
    peer = f"{peer_s:.2f} s, {peer_s / live_s:.0f}× and {peer_s / new_s:.0f}×" if peer_s else ""
    return f"| {name} | {live_s * 1e3:.0f} ms | {new_s * 1e3:.0f} ms | {peer} |"


def tilt(method: str, side: int, heights: int, rounds: int) -> str:
    level = samples.holograms((side, side), heights)
    times_s = in_alternation(
        rounds,
        lambda: reconstruct(level, method, tilt=False),
        lambda: reconstruct(level, method),
        lambda: reconstruct(replace(level, tilt=Tilt(0.02, 0.03)), method),
    )
    return f"| `{method}`, {side}² | {' | '.join(f'{each * 1e3:.1f} ms' for each in times_s)} |"


if __name__ == "__main__":
    print("| 1024², `asm` | Live frame | New distance | holobio |")
    for each, geometry in CONES.items():
        print(cone(each, *geometry), flush=True)
    print("\n| Method | `--no-tilt` | Level sample | Tilted both ways |")
    for case in (("asm", 1024, 1, 15), ("istaholo", 512, 1, 5), ("multi-height", 512, 6, 3)):
        print(tilt(*case), flush=True)
