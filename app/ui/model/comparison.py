"""Reading a saved result or an image file to compare with."""

from pathlib import Path

import numpy as np

from unlensed.app.export.sources import open_series
from unlensed.app.modalities.display import Comparison
from unlensed.app.storage.records import RECORD
from unlensed.drivers.image_files import list_images


def read_comparison(path: Path) -> Comparison:
    """Any file of a result stands for the result."""
    folder = path if path.is_dir() else path.parent
    if (folder / RECORD).exists():
        series = open_series(folder)
        return Comparison(folder.name, series.names, next(series.read()))
    pixels = np.atleast_3d(list_images(path)[0].read()).astype(np.float32)
    return Comparison(path.name, (), pixels.transpose(2, 0, 1))
