"""From starting a process to its first answer."""

from functools import partial

import tifffile

from benchmarks import samples
from benchmarks.features.fronts import Desk, command
from benchmarks.features.table import OPTICS, USUAL, Peer, fresh, options, row
from benchmarks.window import start_up_seconds

_BARE_WINDOW = "import cv2, pyqtgraph as pg; pg.plot(); pg.mkQApp().processEvents()"
_PYHOLOSCOPE = """
import pyholoscope as ph, tifffile
holo = ph.Holo(mode=ph.INLINE, wavelength=532e-9, pixel_size=1.34e-6, depth=8e-4)
field = holo.process(tifffile.imread("one.tif")[1:, 1:])
tifffile.imwrite("out/field.tif", [ph.amp(field), ph.phase(field)])
"""


def script(name: str, code: str) -> Peer:
    return name, partial(command, program=["-c", code])


def rows(desk: Desk) -> None:
    row("`--help`", "", script("Importing click", "import click"), line=["--help"])
    peer = script("A bare pyqtgraph window", _BARE_WINDOW)
    row("Open the window", "", peer, window=lambda: start_up_seconds()[0])
    tifffile.imwrite("one.tif", samples.holograms(USUAL).frames[0])
    line = ["reconstruct", "one.tif", *options(OPTICS), "--distance=800um", "-o", fresh()]
    row("A first result", USUAL, script("A script on PyHoloscope", _PYHOLOSCOPE), line=line)
