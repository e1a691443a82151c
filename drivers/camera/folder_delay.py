"""Which of another program's files was surely exposed after the stage came to rest.

An exposure begins only once the one before has ended, however long they are. So a file is safe if
the one before it appeared at least the program's saving delay after the move. That delay shows in
the pictures: until it is over, they still look like the last height.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from unlensed.drivers.camera.folder_files import SavedFile

_LEAST_DELAY_S = 1.0
_LONGEST_DELAY_S = 10.0
_SAMPLED_SIDE = 256
# Times the difference of two pictures at rest. Shot noise over that many pixels repeats to 1 %.
_CHANGED, _PLAINLY_CHANGED = 1.25, 1.5


class _Seen(NamedTuple):
    sample: np.ndarray
    appeared: float


class _Taken(NamedTuple):
    sample: np.ndarray
    noise: float
    z_um: float | None
    when: float


class SavingDelay:
    def __init__(self, latency_s: float | None, exposure_s: float | None) -> None:
        self._delay_s = _LEAST_DELAY_S if latency_s is None else latency_s
        self._is_stated = latency_s is not None
        self._exposure_s = math.inf if exposure_s is None else exposure_s
        self._taken: _Taken | None = None
        self._moves_show = True

    def begin(self, z_um: float | None) -> None:
        """The scene is at rest from now on."""
        self._began, self._z_um = time.monotonic(), z_um
        self._previous: _Seen | None = None
        self._steady: _Seen | None = None
        self._stale_s = 0.0
        self.reason: str | None = None
        """Why the last file was passed over."""

    def admits(self, file: SavedFile) -> bool:
        seen, previous = _Seen(_sample(file.frames[-1]), file.appeared), self._previous
        self._previous, taken = seen, self._taken
        exposed = seen.appeared - self._exposure_s
        waited_s = max(exposed, previous.appeared if previous else exposed) - self._began
        in_doubt = waited_s < _LONGEST_DELAY_S
        arrived = None
        if taken and taken.z_um != self._z_um and math.isfinite(taken.noise):
            arrived = self._shows_arrival(seen, taken)

        if not taken and self._z_um is not None and not self._is_stated and in_doubt:
            self.reason = (  # no earlier picture would give a late file away
                f"The camera waits {_LONGEST_DELAY_S:g} s for its first frame, as the other "
                "program's delay is not known yet. Set the camera's latency to skip this."
            )
        elif waited_s < self._delay_s:
            self.reason = (
                "The camera is waiting for another file, as those so far may have been exposed "
                "before the bench was ready."
            )
        elif arrived is False and self._moves_show and in_doubt:
            self.reason = "The camera is waiting for its files to show that the stage has arrived."
        else:
            if arrived is not None:  # a blank or a lively sample is waited for only once
                self._moves_show = arrived
            noise = _difference(seen.sample, previous.sample) if previous else math.inf
            self._taken = _Taken(seen.sample, noise, self._z_um, time.monotonic())
            return True
        return False

    def _shows_arrival(self, seen: _Seen, taken: _Taken) -> bool:
        """Whether the picture has left the last height, and stopped changing."""
        moving_s = min(self._began - taken.when, _LONGEST_DELAY_S)
        change = _difference(seen.sample, taken.sample)
        if change <= _CHANGED * taken.noise:
            self._stale_s = seen.appeared - self._began
            return False
        if self._stale_s > self._delay_s and change > _PLAINLY_CHANGED * taken.noise:
            # The last stale file was exposed before the move began.
            self._delay_s = self._stale_s + moving_s
        steady = self._steady
        if not steady or _difference(seen.sample, steady.sample) > _CHANGED * taken.noise:
            self._steady = seen
            return False
        return seen.appeared - steady.appeared >= moving_s / 2  # a slow move changes it slowly


def _sample(pixels: np.ndarray) -> np.ndarray:
    """Single pixels, as a mean would smooth the fringes away. Flicker is divided out."""
    down, across = (max(side // _SAMPLED_SIDE, 1) for side in pixels.shape[:2])
    sample = pixels[::down, ::across].astype(np.float32)
    return np.asarray(sample / (sample.mean() or 1))


def _difference(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.std(one - other)) if one.shape == other.shape else math.inf
