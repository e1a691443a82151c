"""What OME-XML states of a TIFF's planes. tifffile finds the planes themselves."""

import json
from contextlib import suppress
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from unlensed.drivers.image_files.exports import is_record
from unlensed.drivers.image_files.planes import HEIGHT, TIME, Planes
from unlensed.drivers.image_files.units import micrometres, seconds


def described(planes: Planes, image: Element) -> Planes:
    """With what one `Image` element states."""
    if (pixels := image.find("{*}Pixels")) is None:
        return planes

    def length_um(element: Element, name: str) -> float | None:
        return micrometres(element.get(name), element.get(f"{name}Unit", "µm"))

    def time_s(element: Element, name: str) -> float | None:
        return seconds(element.get(name), element.get(f"{name}Unit", "s"))

    z_um, times_s = np.full(planes.sizes, np.nan), np.full(planes.sizes, np.nan)
    for plane in pixels.iterfind("{*}Plane"):
        index = tuple(int(plane.get(f"The{letter.upper()}", 0)) for letter in planes.axes)
        with suppress(IndexError):  # a cropped file may still list the planes that it lost
            z_um[index], times_s[index] = length_um(plane, "PositionZ"), time_s(plane, "DeltaT")

    def per_plane(values: np.ndarray, letter: str, step: float | None) -> np.ndarray | None:
        """Each plane's own value if those are complete and differ, or else even steps."""
        axis = planes.axes.find(letter)
        stepless = axis >= 0 and not np.diff(values, axis=axis).all()
        return planes.stepping(letter, step) if np.isnan(values).any() or stepless else values

    names = [each.get("Name") for each in pixels.iterfind("{*}Channel")]
    record = None
    with suppress(ValueError):
        record = json.loads(image.findtext("{*}Description") or "")
    return replace(
        planes.with_pitch(length_um(pixels, "PhysicalSizeX"), length_um(pixels, "PhysicalSizeY")),
        z_um=per_plane(z_um, HEIGHT, length_um(pixels, "PhysicalSizeZ")),
        time_s=per_plane(times_s, TIME, time_s(pixels, "TimeIncrement")),
        channel_names=tuple(filter(None, names)) if all(names) else (),
        record=record if is_record(record) else None,
    )
