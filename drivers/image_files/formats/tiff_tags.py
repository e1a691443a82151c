"""What a TIFF's tags, ImageJ and Micro-Manager state of its planes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, RESUNIT, TiffFile, TiffPage

from unlensed.drivers.image_files import gamma
from unlensed.drivers.image_files.planes import HEIGHT, TIME, UNKNOWN, Planes
from unlensed.drivers.image_files.units import micrometres, pitch_of_density, seconds

_UNITS = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_STRAIGHT_LINE = 0  # among ImageJ's calibration functions


def by_tags(planes: Planes, page: TiffPage) -> Planes:
    unit, stated = _UNITS.get(page.resolutionunit, ""), None  # type: ignore[call-overload]
    if page.iccprofile:
        stated = gamma.gamma_of_profile(page.iccprofile)
    elif page.tags.valueof("ExifTag", {}).get("ColorSpace") == gamma.EXIF_SRGB:
        stated = gamma.SRGB
    pitches_um = (pitch_of_density(each, unit) for each in page.resolution)
    is_unsigned = page.dtype is not None and page.dtype.kind == "u"
    return replace(
        planes.with_pitch(*pitches_um) if unit != "um" or page.resolution != (1, 1) else planes,
        gamma=stated,
        orientation=int(page.tags.valueof("Orientation", 1)),
        white_level=2**page.bitspersample - 1 if is_unsigned and page.bitspersample % 8 else None,
    )


def as_shown(planes: Planes, page: TiffPage) -> Planes:
    """Through the palette, or inverted if zero is white."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours: np.ndarray = page.colormap.T
        if colours.max() > 255 and page.bitspersample <= 8:
            colours = colours >> 8
        colours = colours.astype(np.uint8 if page.bitspersample <= 8 else np.uint16)
        is_grey = (colours == colours[:, :1]).all()
        table = colours[:, 0] if is_grey else colours
        planes = _changed(planes, lambda pixels: table.take(pixels, axis=0))
        return replace(planes, samples=1 if is_grey else 3, surely_colour=True, white_level=None)
    if page.photometric == PHOTOMETRIC.MINISWHITE and page.dtype and page.dtype.kind == "u":
        return _changed(planes, lambda pixels: (2**page.bitspersample - 1) - pixels)
    return planes


def by_imagej(planes: Planes, page: TiffPage, stated: dict[str, Any]) -> Planes:
    """Its LUTs are left aside, as they change only how ImageJ shows the counts."""
    unit = stated.get("unit")
    z_step_um = micrometres(stated.get("spacing"), stated.get("zunit", unit))
    time_step_s = seconds(stated.get("finterval"), stated.get("tunit", "s"))
    if unit not in (None, "inch") and all(page.resolution):  # inches come from printing tags
        x_density, y_density = page.resolution
        planes = replace(planes, pitch_um=None).with_pitch(
            micrometres(f"{1 / x_density:.7g}", unit),
            micrometres(f"{1 / y_density:.7g}", stated.get("yunit", unit)),
        )
    if not z_step_um and stated.get("frames", 1) == 1:
        # ImageJ calls the planes of any plain stack slices, those of a movie too.
        meant = TIME if time_step_s else UNKNOWN
        planes = replace(planes, axes=planes.axes.replace(HEIGHT, meant)).squeezed()
    if stated.get("cf") == _STRAIGHT_LINE:  # which is how it saves signed data
        offset, gain = np.float32(stated.get("c0", 0)), np.float32(stated.get("c1", 1))
        planes = _changed(planes, lambda pixels: pixels * gain + offset)
    return replace(
        planes, z_um=planes.stepping(HEIGHT, z_step_um), time_s=planes.stepping(TIME, time_step_s)
    )


def by_micromanager(planes: Planes, tiff: TiffFile, page: TiffPage) -> Planes:
    """Fills in what its OME-XML, if it has any, left out."""
    summary = (tiff.micromanager_metadata or {}).get("Summary", {})
    stated = summary | page.tags.valueof("MicroManagerMetadata", {})
    z_um = planes.stepping(HEIGHT, micrometres(stated.get("z-step_um"), "um"))
    time_s = planes.stepping(TIME, seconds(stated.get("Interval_ms"), "ms"))
    pitch_um = micrometres(stated.get("PixelSizeUm", stated.get("PixelSize_um")), "um")
    return replace(
        planes,
        pitch_um=planes.pitch_um or pitch_um or None,
        z_um=z_um if planes.z_um is None else planes.z_um,
        time_s=time_s if planes.time_s is None else planes.time_s,
        channel_names=planes.channel_names or tuple(stated.get("ChNames") or ()),
    )


def _changed(planes: Planes, change: Callable[[np.ndarray], np.ndarray]) -> Planes:
    return replace(planes, read=lambda index: change(planes.read(index)))
