"""A camera's own timestamps, as times of the system's clock."""

import time

# The first frame may itself have waited, and later ones may wait in the camera's buffers.
_MOST_LEAD_S, _MOST_LAG_S = 1.0, 10.0


class CameraClock:
    """Frames arrive in bunches, but are stamped as they are exposed. Make one for each stream."""

    def __init__(self) -> None:
        self._behind_s, self._last_s = 0.0, float("inf")

    def time_of(self, stamp_s: float | None) -> float:
        """For a frame that has just arrived. With no stamp, or one that cannot be right, now."""
        now_s = time.time()
        if stamp_s is None:
            return now_s
        lag_s = now_s - (stamp_s + self._behind_s)
        if stamp_s <= self._last_s or not -_MOST_LEAD_S < lag_s < _MOST_LAG_S:
            self._behind_s = now_s - stamp_s
        self._last_s = stamp_s
        return stamp_s + self._behind_s
