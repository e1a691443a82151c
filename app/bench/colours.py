"""What a bench with red, green and blue light measures of them."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from unlensed.app.bench.references import REFERENCE_EXPOSURES
from unlensed.drivers.camera.protocol import Frame
from unlensed.drivers.device import DeviceError
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.colour.crosstalk import measured_crosstalk, own_plane
from unlensed.reconstruction.core.saturation import saturated_share

if TYPE_CHECKING:
    from unlensed.app.bench.bench import Bench

_MOST_SATURATED = 0.01


def frame_in_each_light(bench: Bench, cancel: threading.Event | None) -> Frame:
    """An averaged frame under each light, as the planes of one."""
    frames = _under_each_light(bench, cancel, REFERENCE_EXPOSURES)
    planes = [own_plane(frame.pixels, colour) for colour, frame in enumerate(frames)]
    return replace(frames[0], pixels=np.dstack(planes))


def crosstalk_of(bench: Bench, cancel: threading.Event | None) -> tuple[float, ...]:
    """Of a colour sensor, under each light alone. The sample may stay in, as all pixels see it."""
    with bench.lit(False):
        dark = bench.camera.snap(cancel)
    if not (dark.bayer or dark.pixels.ndim == 3):
        raise DeviceError('colours = "at once" needs a colour sensor, but the frames are grey')
    with bench.lit(True):
        frames = _under_each_light(bench, cancel, 1)
    if max(saturated_share(x.pixels, x.full_scale) for x in frames) > _MOST_SATURATED:
        raise DeviceError(
            "the crosstalk cannot be measured on saturated frames; lower the exposure"
        )
    return measured_crosstalk([frame.pixels for frame in frames], dark.bayer, dark.pixels)


def _under_each_light(bench: Bench, cancel: threading.Event | None, count: int) -> list[Frame]:
    frames = []
    for colour in COLOURS:
        with bench.showing(colour, cancel):
            frames.append(bench.camera.snap(cancel, count))
    return frames
