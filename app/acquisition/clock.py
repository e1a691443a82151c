"""Frames' times, without the steps that setting a clock puts into them."""

import sys
import time

_LEAST_STEP_S = 0.01
_SLACK_S = 2.0  # FAT and some shares round a file's time to this


def steady_s() -> float:
    """Never set, and it goes on while the computer sleeps."""
    if sys.platform == "win32":
        return time.perf_counter()
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class RunClock:
    """Keeps each frame's own time, less the steps that its clock has made since the run began.

    That clock is the system's, or another machine's for files on a share. A step shows as a time
    outside the span in which the frame was awaited.
    """

    def __init__(self, after_s: float | None = None) -> None:
        """A resumed run goes on after its last frame, even if the clock has been set back."""
        self._last_s = after_s
        self._system_s = time.time() - steady_s()
        self._ahead_s = self._system_s
        """The frames' clock, less the steady one."""
        self._at_start_s: float | None = None
        self.awaiting()

    def awaiting(self) -> None:
        """The next frame's exposure begins after this."""
        self._earliest_s = steady_s()

    def time_of(self, stamp_s: float) -> float:
        """For a frame that has just arrived."""
        now_s, step_s = steady_s(), self._system_step_s()
        fitting = (
            ahead_s
            for ahead_s in (self._ahead_s + step_s, self._ahead_s, self._system_s)
            if self._earliest_s - _SLACK_S <= stamp_s - ahead_s <= now_s + _SLACK_S
        )
        self._ahead_s = next(fitting, stamp_s - now_s)
        if self._at_start_s is None:
            behind_s = max((self._last_s or stamp_s) - stamp_s, 0)
            self._at_start_s = self._ahead_s + behind_s
        self._earliest_s = stamp_s - self._ahead_s
        time_s = stamp_s - (self._ahead_s - self._at_start_s)
        self._last_s = max(time_s, self._last_s or time_s)
        return self._last_s

    def _system_step_s(self) -> float:
        before_s, wall_s, after_s = steady_s(), time.time(), steady_s()
        step_s = wall_s - before_s - self._system_s
        # A thread that was held up between the readings sees a step where there is none.
        if abs(step_s) < _LEAST_STEP_S + after_s - before_s:
            return 0.0
        self._system_s += step_s
        return step_s
