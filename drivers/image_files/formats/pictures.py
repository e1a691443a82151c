"""PNG, JPEG, BMP, PGM and PPM files."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from unlensed.drivers.image_files import gamma
from unlensed.drivers.image_files.planes import TIME, Index, OtherFormat, Planes
from unlensed.drivers.image_files.reading import Reading
from unlensed.drivers.image_files.units import pitch_of_density

_GREY_MODES = "1", "L", "LA", "I", "I;16", "I;16B", "F"


def open_picture(path: Path, reading: Reading) -> list[Planes]:
    with _opened(path) as picture:
        kind, mode, shape = picture.format, picture.mode, (picture.height, picture.width)
        # Pillow's PNG class would decode the pixels, to look for EXIF data after them.
        exif = Image.Image.getexif(picture)
        stated = _gamma(picture.info, exif)
        is_grey = mode in _GREY_MODES or (mode == "P" and _has_grey_palette(picture))
        count = getattr(picture, "n_frames", 1) if kind == "PNG" else 1
        density = picture.info.get("dpi") or (0, 0)

    def read(index: Index) -> np.ndarray:
        if kind == "PNG" and count == 1 and mode in ("L", "I;16", "RGB", "RGBA"):
            import imagecodecs  # Pillow cuts colour to 8 bits

            pixels = imagecodecs.png_decode(path.read_bytes())
            return (
                pixels[..., 0] if pixels.ndim == 3 and (is_grey or pixels.shape[2] < 3) else pixels
            )
        if kind == "PPM" and mode != "F":
            return _read_netpbm(path)
        with _opened(path) as picture:
            picture.seek(index[0])
            if mode in ("P", "LA", "CMYK"):
                return np.asarray(picture.convert("RGBA").convert("L" if is_grey else "RGB"))
            return np.asarray(picture)

    planes = Planes(
        shape,
        read,
        TIME,
        (count,),
        samples=1 if is_grey else 3,
        gamma=stated,
        orientation=exif.get(ExifTags.Base.Orientation, 1),
    )
    if kind in ("JPEG", "MPO") and not (stated or reading.gamma):
        planes = planes.noting(gamma.UNSTATED)
    pitches_um = (pitch_of_density(float(each), "inch") for each in density)
    return [planes.with_pitch(*pitches_um)]


def _opened(path: Path) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(path, formats=("PNG", "BMP", "JPEG", "PPM"))
    except UnidentifiedImageError:
        raise OtherFormat from None


def _has_grey_palette(picture: Image.Image) -> bool:
    colours = np.reshape(picture.getpalette() or (), (-1, 3))
    return bool((colours == colours[:, :1]).all())


def _gamma(info: dict[Any, Any], exif: Image.Exif) -> gamma.Gamma | None:
    """In the order in which PNG ranks them."""
    if (profile := info.get("icc_profile")) and (stated := gamma.gamma_of_profile(profile)):
        return stated
    colour_space = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace)
    if "srgb" in info or (colour_space == gamma.EXIF_SRGB and not info.get("gamma")):
        return gamma.SRGB
    return gamma.power(1 / info["gamma"]) if info.get("gamma") else None


def _read_netpbm(path: Path) -> np.ndarray:
    """By OpenCV, as Pillow stretches the counts to fill their type."""
    import cv2

    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("it is damaged or cut short")
    return pixels[..., ::-1] if pixels.ndim == 3 else pixels
