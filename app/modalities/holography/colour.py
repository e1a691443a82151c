"""A result in colour: its picture, and each colour's field as the planes of a channel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unlensed.app.common.channels import Channel
from unlensed.app.common.pictures import colours_last, to_shades
from unlensed.app.common.series import Series
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.result import Reconstruction

_BLACK_AND_WHITE = 0.0, 1.0
PICTURE = Channel(name="colour", planes=COLOURS, levels=_BLACK_AND_WHITE, linear_light=True)
"""The share of each light that the sample lets through, as linear sRGB."""


def each_colour(solved: Reconstruction) -> list[Reconstruction]:
    return [replace(solved, planes=planes) for planes in solved.planes.unbind(1)]


def in_planes(channels: Sequence[Channel]) -> Channel:
    """One channel from the same one of each colour."""
    first = channels[0]
    return first.model_copy(
        update={
            "planes": tuple(f"{first.name} {colour}" for colour in COLOURS),
            "wavelength_um": None,
            "plane_wavelengths_um": tuple(x.wavelength_um for x in channels if x.wavelength_um),
        }
    )


def srgb(amplitudes: np.ndarray) -> np.ndarray:
    """Bytes of (y, x, RGB), from amplitudes of (colour, y, x)."""
    return to_shades(colours_last(amplitudes**2), _BLACK_AND_WHITE, linear_light=True)


def colour_series(colours: Sequence[Series]) -> Series:
    """From each colour's amplitudes and phases: the picture, the amplitudes, and the phases."""

    def read() -> Iterator[np.ndarray]:
        for frames in zip(*(each.read() for each in colours), strict=True):
            amplitudes, phases = np.stack(frames, 1)
            yield np.concatenate([amplitudes**2, amplitudes, phases])

    fields = map(in_planes, zip(*(each.channels for each in colours), strict=True))
    channels = [plane for channel in (PICTURE, *fields) for plane in channel.separated()]
    return replace(colours[0], read=read, channels=channels)
