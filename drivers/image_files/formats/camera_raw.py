"""DNG and the camera makers' raw files: the sensor's own counts, never the thumbnail."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from unlensed.drivers.image_files.mosaics import PATTERNS
from unlensed.drivers.image_files.planes import Planes, check_shape
from unlensed.drivers.image_files.reading import Reading

_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7  # TIFF's number for each of LibRaw's flips


def open_camera_raw(path: Path, reading: Reading) -> list[Planes]:
    @cache
    def decoded() -> Planes:
        return _decoded(path)

    return [replace(decoded(), read=lambda at: decoded().read(at), release=decoded.cache_clear)]


def _decoded(path: Path) -> Planes:
    import rawpy

    try:
        with path.open("rb") as file, rawpy.imread(file) as raw:
            check_shape((raw.sizes.height, raw.sizes.width))
            stored, white = raw.raw_image_visible, raw.white_level
            blacks, flip, bayer = np.array(raw.black_level_per_channel), raw.sizes.flip, None
            if stored.ndim == 3:
                stored, blacks = stored[..., :3], blacks[:3]
            elif raw.num_colors == 1:
                blacks = blacks[:1]
            else:
                top, left = raw.sizes.top_margin, raw.sizes.left_margin
                sites = [raw.raw_color(top + k // 2, left + k % 2) for k in range(4)]
                bayer, blacks = "".join(chr(raw.color_desc[k]) for k in sites), blacks[sites]
                if bayer not in PATTERNS or np.asarray(raw.raw_pattern).shape != (2, 2):
                    raise ValueError("its colour filter is not a Bayer pattern")
            pixels = np.minimum(stored, np.uint16(min(white, 65535)))  # all above it is saturated
    except rawpy.LibRawError as error:
        reason = error.args[0]
        raise ValueError(reason.decode() if isinstance(reason, bytes) else reason) from None
    # Each colour is brought to the lowest black level, so that one number describes them all.
    for site, excess in enumerate((blacks - blacks.min()).tolist()):
        if excess:
            part = pixels[site // 2 :: 2, site % 2 :: 2] if bayer else pixels[..., site]
            part -= np.minimum(part, excess)
    return Planes(
        (pixels.shape[0], pixels.shape[1]),
        lambda index: pixels,
        samples=3 if pixels.ndim == 3 else 1,
        black_level=float(blacks.min()),
        white_level=white,
        bayer=bayer,
        orientation=_ORIENTATIONS[flip & 7],
    )
