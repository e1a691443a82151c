"""What the simulated cameras' sensors have in common."""

import time

from unlensed.drivers.camera.protocol import CameraInfo, Capture, checked_region

FULL_SCALE, BLACK_LEVEL, READ_NOISE_ELECTRONS = 4095, 16, 3.0


def granted(asked: Capture, present: Capture, info: CameraInfo, *, bayer: bool) -> Capture:
    """The settings that a request leads to."""
    region = checked_region(asked, info)
    if bayer:  # so that the pattern stays RGGB
        region = region.model_copy(update={"x": region.x & ~1, "y": region.y & ~1})
    changes = {name: value for name, value in asked if value is not None}
    return present.model_copy(update=changes | {"region": region})


def wait_until(due: float, timeout_s: float) -> bool:
    """Returns whether that time on the monotonic clock came before the timeout."""
    wait_s = due - time.monotonic()
    time.sleep(min(max(wait_s, 0), timeout_s))
    return wait_s <= timeout_s
