"""The holographic methods, and autofocus."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import tifffile

from benchmarks import peers, samples
from benchmarks.features.fronts import Desk
from benchmarks.features.table import (
    LARGE,
    MIDDLING,
    OPTICS,
    SMALL,
    USUAL,
    VAST,
    Iterated,
    Multiple,
    Peer,
    fresh,
    options,
    row,
)
from unlensed.reconstruction import Holograms, Optics, autofocus, reconstruct

_FILE = Path("holograms.tif")


def rows(desk: Desk) -> None:
    published = peers.published_network(Path("published.safetensors"))
    for shape in (SMALL, MIDDLING, USUAL, LARGE):
        stack = samples.holograms(shape, 6)
        one = stack.only(0)
        method(desk, "asm", one, ("PyHoloscope", peers.pyholoscope_asm(one)))
        # A network's time goes with the pixels.
        part = samples.holograms(min(shape, USUAL))
        network = Multiple(partial(published, part), one.frames[0].size / part.frames[0].size)
        method(desk, "istaholo", one, ("Published network", network))
        if shape == MIDDLING:
            continue
        fista = Iterated(partial(peers.fista_in_scipy, one), 60)
        method(desk, "compressive", one, ("FISTA in SciPy", fista))
        classic = Iterated(partial(peers.classic_in_scipy, stack), 30)
        method(desk, "multi-height", stack, ("Classic in SciPy", classic))
        focusing(desk, one)
        cone = replace(one, optics=Optics(**dict(one.optics) | {"source_distance_um": 50_000}))
        method(desk, "asm", cone, ("PyHoloscope, plane wave", peers.pyholoscope_asm(one)))
    one = samples.holograms(VAST)
    method(desk, "asm", one, ("PyHoloscope", peers.pyholoscope_asm(one)))


def method(desk: Desk, name: str, holograms: Holograms, peer: Peer) -> None:
    tifffile.imwrite(_FILE, holograms.frames, photometric="minisblack")
    typed = OPTICS | {"distance": "800um"} | ({"step": "10um"} if holograms.frames[1:] else {})
    if source_um := holograms.optics.source_distance_um:
        typed["source_distance"] = f"{source_um}um"

    def python() -> object:
        result = reconstruct(holograms, name)
        return result.amplitude, result.phase

    def window() -> float:
        desk.open([_FILE], **typed)
        return desk.save(name, fresh())

    line = ["reconstruct", _FILE, *options(typed), "--method", name, "-o", fresh()]
    row(
        f"`{name}`{', point source' * bool(source_um)}", holograms.shape, peer, python, line, window
    )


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
