"""The holographic methods, and autofocus."""

from functools import partial
from pathlib import Path

import tifffile

from benchmarks import peers, samples
from benchmarks.features.fronts import Desk
from benchmarks.features.table import LARGE, OPTICS, SMALL, USUAL, VAST, Peer, fresh, options, row
from unlensed.reconstruction import Holograms, autofocus, reconstruct

_FILE = Path("holograms.tif")


def rows(desk: Desk) -> None:
    published = peers.published_network(Path("published.safetensors"))
    for shape in (SMALL, USUAL, LARGE):
        stack = samples.holograms(shape, 6)
        one = stack.only(0)
        method(desk, "asm", one, ("PyHoloscope", peers.pyholoscope_asm(one)))
        method(desk, "istaholo", one, ("Published network", partial(published, one)))
        method(desk, "compressive", one, ("FISTA in SciPy", partial(peers.fista_in_scipy, one)))
        classic = partial(peers.classic_in_scipy, stack)
        method(desk, "multi-height", stack, ("Classic in SciPy", classic))
        focusing(desk, one)
    one = samples.holograms(VAST)
    method(desk, "asm", one, ("PyHoloscope", peers.pyholoscope_asm(one)))


def method(desk: Desk, name: str, holograms: Holograms, peer: Peer) -> None:
    tifffile.imwrite(_FILE, holograms.frames, photometric="minisblack")
    typed = OPTICS | {"distance": "800um"} | ({"step": "10um"} if holograms.frames[1:] else {})

    def python() -> object:
        result = reconstruct(holograms, name)
        return result.amplitude, result.phase

    def window() -> float:
        desk.open([_FILE], **typed)
        return desk.save(name, fresh())

    line = ["reconstruct", _FILE, *options(typed), "--method", name, "-o", fresh()]
    row(f"`{name}`", holograms.shape, peer, python, line, window)


def focusing(desk: Desk, holograms: Holograms) -> None:
    tifffile.imwrite(_FILE, frame := holograms.frames[0])

    def window() -> float:
        desk.open([_FILE], **OPTICS, distance="700um")
        return desk.autofocus()

    row(
        "Autofocus",
        holograms.shape,
        ("PyHoloscope", partial(peers.pyholoscope_focus, frame)),
        partial(autofocus, holograms, (300, 1500)),
        ["focus", _FILE, *options(OPTICS), "--range=300um:1.5mm"],
        window,
    )
