"""Reading each type of file."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from benchmarks import samples
from benchmarks.features.fronts import Desk
from benchmarks.features.table import LARGE, OPTICS, SMALL, USUAL, row
from unlensed.app import api


def rows(desk: Desk) -> None:
    for suffix in (".tif", ".png", ".jpg", ".bmp", ".npy"):
        for shape in (SMALL, USUAL, LARGE):
            reading(desk, Path(f"frame{suffix}"), shape)


def reading(desk: Desk, path: Path, shape: tuple[int, int]) -> None:
    frame = samples.holograms(shape).frames[0]
    if path.suffix == ".tif":
        tifffile.imwrite(path, frame)
        peer = "tifffile", lambda: tifffile.imread(path)
    elif path.suffix == ".npy":
        np.save(path, frame)
        peer = "NumPy", lambda: np.load(path)
    else:
        pixels = frame if path.suffix == ".png" else (frame >> 6).astype(np.uint8)
        Image.fromarray(pixels).save(path, compress_level=1)
        peer = "Pillow", lambda: np.asarray(Image.open(path))
    row(
        f"Read {path.suffix}",
        shape,
        peer,
        lambda: api.open_run(path).stack().images[0].read(),
        window=lambda: desk.open([path], **OPTICS, distance="800um"),
    )
