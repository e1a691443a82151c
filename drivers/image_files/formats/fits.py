"""FITS files. Rows stay in their stored order, though astronomers show the first at the bottom."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unlensed.drivers.image_files.arrays import Array, Key, planes_among
from unlensed.drivers.image_files.mosaics import PATTERNS, shifted
from unlensed.drivers.image_files.planes import HEIGHT, TIME, UNKNOWN, Planes, empty_frame
from unlensed.drivers.image_files.reading import Reading
from unlensed.drivers.image_files.units import micrometres, seconds

_UNSIGNED = 16, 1, 32768  # the bits, scale and zero by which FITS stores cameras' counts


def open_fits(path: Path, reading: Reading) -> list[Planes]:
    from astropy.io import fits

    def take(number: int, key: Key) -> Any:
        is_unsigned = number in unsigned
        with fits.open(path, memmap=False, do_not_scale_image_data=is_unsigned) as units:
            values = units[number].section[key]
        if not is_unsigned:
            return values
        # One pass, where Astropy's own scaling takes three.
        counts = empty_frame(values.shape, np.dtype(np.uint16))
        return np.bitwise_xor(values.view(">u2"), np.uint16(_UNSIGNED[-1]), out=counts)

    with fits.open(path, memmap=False) as units:
        images = {
            unit.name if unit.name and unit.ver == 1 else f"{unit.name}{number}": (number, unit)
            for number, unit in enumerate(units)
            if unit.is_image and len(unit.shape) >= 2
        }
        unsigned = {
            number
            for number, unit in images.values()
            if (unit.header["BITPIX"], unit.header.get("BSCALE", 1), unit.header.get("BZERO"))
            == _UNSIGNED
            and not isinstance(unit, fits.CompImageHDU)
        }
        arrays = {
            name: Array(unit.shape, partial(take, number), _labels(unit.header, len(unit.shape)))
            for name, (number, unit) in images.items()
        }
        chosen = images.get(reading.variable or "") or next(iter(images.values()), (0, units[0]))
        header = {**units[0].header, **chosen[1].header}
    return [_described(planes_among(arrays, reading), header)]


def _labels(header: Any, dimensions: int) -> str:
    def label(axis: int) -> str:
        unit = header.get(f"CUNIT{axis}")
        if seconds(1, unit) or header.get(f"CTYPE{axis}") in ("TIME", "UTC"):
            return TIME
        return HEIGHT if header.get(f"CTYPE{axis}") == "Z" else UNKNOWN

    return "".join(map(label, range(dimensions, 2, -1))) + "yx"


def _described(planes: Planes, header: dict[str, Any]) -> Planes:
    def step(axis: int) -> tuple[Any, Any]:
        return header.get(f"CDELT{axis}"), header.get(f"CUNIT{axis}")

    def pitch_um(axis: int, keyword: str) -> float | None:
        """Camera programs write the binned pixel's size in micrometres."""
        return abs(micrometres(header.get(keyword), "um") or micrometres(*step(axis)) or 0) or None

    bayer = str(header.get("BAYERPAT", "")).strip().upper()
    offsets = (int(header.get(f"{axis}BAYROFF", 0)) for axis in "YX")
    return replace(
        planes.with_pitch(pitch_um(1, "XPIXSZ"), pitch_um(2, "YPIXSZ")),
        z_um=planes.stepping(HEIGHT, micrometres(*step(3))),
        time_s=planes.stepping(TIME, seconds(*step(len(planes.axes) + 2))),
        bayer=shifted(bayer, *offsets) if bayer in PATTERNS else None,
        white_level=header.get("SATURATE"),
    )
