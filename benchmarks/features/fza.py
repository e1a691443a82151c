"""The FZA methods, and their autofocus."""

from functools import partial
from pathlib import Path

import tifffile

from benchmarks import peers, samples
from benchmarks.features.fronts import Desk
from benchmarks.features.table import Iterated, Peer, fresh, options, row
from unlensed.app.common.fields import to_user
from unlensed.app.experiment.comparison import METHODS
from unlensed.reconstruction import Shadows, autofocus, reconstruct
from unlensed.reconstruction.following import following

_FILE, _PUBLISHED_SIDE = Path("phases.tif"), 256


def rows(desk: Desk) -> None:
    for side in (101, _PUBLISHED_SIDE, 810):
        shadows, _ = samples.shadows(side)
        tifffile.imwrite(_FILE, shadows.frames, photometric="rgb")
        lensless = "LenslessPiCam", Iterated(partial(peers.lensless_admm, shadows), 100)
        calls = "Its 32 network calls alone", peers.prior_calls(shadows, 32)
        beside = {
            "bp": ("Circular, in NumPy", partial(peers.circular_back_propagation, shadows)),
            "admm": lensless,
            "mldm-i": calls,
        }
        if side == _PUBLISHED_SIDE:
            published = partial(reconstruct, shadows, schedule="published")
            beside["cs"] = lensless
            for name in ("lsgm", "mldm-i", "mldm-ii"):
                beside[name] = "Published schedule", partial(published, name)
        for name, peer in beside.items():
            method(desk, name, shadows, peer)
        focusing(shadows)
        live(shadows)
        if side <= _PUBLISHED_SIDE:
            comparing(shadows)


def method(desk: Desk, name: str, shadows: Shadows, peer: Peer) -> None:
    def window() -> float:
        desk.open([_FILE], fza=True, **_typed(shadows))
        return desk.save(name, fresh())

    line = ["reconstruct", _FILE, *options(_typed(shadows)), "--method", name, "-o", fresh()]
    row(f"`{name}`", _size(shadows), peer, lambda: reconstruct(shadows, name).pixels, line, window)


def live(shadows: Shadows) -> None:
    store = {}

    def followed() -> object:
        with following(store):
            return reconstruct(shadows, "mldm-i").pixels

    followed()
    peer = "Each picture in full", partial(reconstruct, shadows, "mldm-i")
    row("`mldm-i`, live", _size(shadows), peer, followed)


def comparing(shadows: Shadows) -> None:
    peer = "The six methods alone", lambda: [reconstruct(shadows, name) for name in METHODS]
    line = ["compare", _FILE, *options(_typed(shadows)), "-o", fresh()]
    row("Six methods side by side", _size(shadows), peer, line=line)


def focusing(shadows: Shadows) -> None:
    """Not in the window, which doubts any distance on an uncalibrated bench."""
    typed = {key: value for key, value in _typed(shadows).items() if key != "distance"}
    row(
        "FZA autofocus",
        _size(shadows),
        ("A scan in NumPy", partial(peers.circular_scan, shadows)),
        partial(autofocus, shadows),
        ["focus", _FILE, *options(typed)],
    )


def _typed(shadows: Shadows) -> dict[str, object]:
    return to_user(shadows.plate) | {"pitch": f"{shadows.pitch_um}um", "bin": shadows.bin}


def _size(shadows: Shadows) -> str:
    return f"{shadows.shape[0]}² × 3"
