"""Holograms in red, green and blue."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from skimage.registration import phase_cross_correlation

from benchmarks import peers
from benchmarks.features.fronts import Desk
from benchmarks.features.table import (
    LARGE,
    SLOW_ROWS,
    SMALL,
    USUAL,
    Iterated,
    Peer,
    fresh,
    options,
    row,
)
from tests import colour_reference
from unlensed.reconstruction import ColourHolograms, reconstruct

_FILE, _HEIGHTS_UM, _PATCH_PX = Path("colour.tif"), tuple(range(800, 860, 10)), 256
_APART_PX = (1.3, 2.2), (0, 0), (-1.5, 0.7)
_TYPED = {"wavelength": "638nm,520nm,450nm", "pitch": "1.34um", "distance": "800um"}
_stained = cache(colour_reference.stained)


def rows(desk: Desk) -> None:
    for shape in (SMALL, USUAL, LARGE):
        stack = holograms(shape)
        one = stack.only(0)
        assert isinstance(one, ColourHolograms)
        peer = "PyHoloscope and scikit-image", refocused_and_registered(one)
        method(desk, "Colour, `asm`", "asm", one, peer)
        if shape == LARGE and not SLOW_ROWS:
            break
        for title, frames, solve, iterations, name in (
            ("Colour, six heights", stack, peers.classic_in_scipy, 30, "Classic in SciPy"),
            ("Colour, one height", one, peers.fista_in_scipy, 60, "FISTA in SciPy"),
        ):
            thrice = Iterated(partial(_in_each_light, solve, frames), iterations)
            method(desk, title, "multi-height", frames, (f"{name}, thrice", thrice))


def holograms(shape: tuple[int, int]) -> ColourHolograms:
    """A patch of stained cells, repeated to this size."""
    patches, _ = _stained(_HEIGHTS_UM, _PATCH_PX, _APART_PX)
    more = [*((0, n - _PATCH_PX) for n in shape), (0, 0)]
    return colour_reference.holograms([np.pad(x, more, "wrap") for x in patches], _HEIGHTS_UM)


def refocused_and_registered(frame: ColourHolograms) -> Callable[[], object]:
    """Each colour by PyHoloscope, and then moved onto green by a shift found on 384² pixels."""
    refocusers = [peers.pyholoscope_asm(frame.in_light(k)) for k in range(3)]

    def run() -> object:
        pairs, part = [each() for each in refocusers], np.s_[:384, :384]
        for k in (0, 2):
            shift, *_ = phase_cross_correlation(
                pairs[1][0][part], pairs[k][0][part], upsample_factor=20
            )
            pairs[k] = [ndimage.shift(x, shift, order=1, mode="nearest") for x in pairs[k]]
        return pairs

    return run


def method(desk: Desk, title: str, name: str, frames: ColourHolograms, peer: Peer) -> None:
    tifffile.imwrite(_FILE, np.squeeze(frames.frames), photometric="rgb")
    typed = _TYPED | ({"step": "10um"} if frames.frames[1:] else {})

    def python() -> object:
        result = reconstruct(frames, name)
        return result.amplitude, result.phase

    def window() -> float:
        desk.open([_FILE], **typed)
        return desk.save(name, fresh())

    line = ["reconstruct", _FILE, *options(typed), "--method", name, "-o", fresh()]
    row(title, frames.shape, peer, python, line, window)


def _in_each_light(solve: Callable[..., object], frames: ColourHolograms, iterations: int) -> list:
    return [solve(frames.in_light(k), iterations) for k in range(3)]
