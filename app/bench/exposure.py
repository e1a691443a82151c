"""Choosing an exposure from how full the pixels are."""

import threading

import numpy as np

from unlensed.app.bench.bench import Bench
from unlensed.app.bench.camera_thread import CameraThread
from unlensed.drivers.camera.protocol import Capture, Frame
from unlensed.drivers.device import DeviceError
from unlensed.drivers.light.protocol import COLOURS
from unlensed.reconstruction.core.pixels import sample_pixels
from unlensed.reconstruction.core.saturation import FULL, HOT_SHARE

_TARGET_FILL, _NEAR_ENOUGH = 0.8, 0.05
_LONGEST_S = 2.0


def auto_expose(camera: CameraThread, cancel: threading.Event | None = None) -> Capture:
    """Bring the brightest fringes to 80 % of full scale, at the present gain."""
    if not (camera.info.exposure_range_s and camera.capture.exposure_s):
        raise DeviceError(f"{camera.info.name} has no exposure control")
    shortest_s, longest_s = camera.info.exposure_range_s
    longest_s = min(longest_s, max(_LONGEST_S, camera.capture.exposure_s))
    with camera.reserved():
        before = camera.capture
        try:
            for _ in range(12):
                fill, exposure_s = _fill(camera.snap(cancel)), camera.capture.exposure_s
                if abs(fill - _TARGET_FILL) < _NEAR_ENOUGH:
                    return camera.capture
                factor = 0.25 if fill >= FULL else _TARGET_FILL / max(fill, 0.05)
                camera.adjust(exposure_s=min(max(exposure_s * factor, shortest_s), longest_s))
                if camera.capture.exposure_s == exposure_s:
                    break
            raise DeviceError(
                f"the image is too {'bright' if fill > _TARGET_FILL else 'dark'} at an exposure "
                f"of {exposure_s:g} s; change the light or the gain"
            )
        except BaseException:
            camera.configure(before)
            raise


def expose_for(bench: Bench, cancel: threading.Event | None = None) -> Capture:
    """As `auto_expose`. Colours in turn share one exposure, so it is the brightest one's."""
    if not bench.profile.optics.usual_colour:
        return auto_expose(bench.camera, cancel)
    with bench.camera.reserved():
        capture = auto_expose(bench.camera, cancel)
        for colour in COLOURS:
            with bench.showing(colour, cancel):
                if _fill(bench.camera.snap(cancel)) > _TARGET_FILL + _NEAR_ENOUGH:
                    capture = auto_expose(bench.camera, cancel)
        bench.light_as_usual(cancel)
    return capture


def _fill(frame: Frame) -> float:
    brightest = np.quantile(sample_pixels(frame.pixels, 1_000_000), 1 - HOT_SHARE)
    return float(brightest / frame.full_scale)
