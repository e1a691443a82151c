"""Finds a lost zero from the readings alone, as many controllers restart without a word."""

import math
from dataclasses import dataclass
from time import perf_counter  # `monotonic` ticks in 16 ms on Windows before Python 3.13

from unlensed.drivers.stage.limits import Limits
from unlensed.drivers.stage.protocol import Stage, StageInfo, StageStatus

# None of these was tuned on hardware. Each is meant to be well clear of what a real stage does.
_SPEED_MARGIN = 2.0
_BY_HAND_UM_PER_S = 2000.0  # a knob or joystick need not heed the speed set for moves
_OFF_PATH_UM = 100.0  # twice the longest backlash move that we know of
_RESTART_S = 0.1  # no controller is back sooner
_FEWEST_MARKS = 5
_RESET = "the controller was reset"


@dataclass(frozen=True)
class _Mark:
    """The stage was here at some time between two others, which a busy computer only widens."""

    position_um: float
    earliest: float
    latest: float


class ZeroWatch:
    """Reads the stage, and says when it could not have got there. Positions are the driver's."""

    def __init__(self, info: StageInfo, limits: Limits) -> None:
        self._info, self._limits = info, limits
        self.last = StageStatus(0.0, moving=False)
        self._asked, self._off_zero, self._fastest_um_per_s = -math.inf, False, 0.0
        self._target_um: float | None = None
        self._marks: list[_Mark] = []
        self._halted = self._rested = False

    def legs_um(self, target_um: float) -> list[float]:
        """Where to send the stage in turn.

        A restart reads as rest at zero, and so does arrival there; no speed tells the two apart
        over the last poll. So stop just short, where they differ, and leave only a hop in doubt.
        """
        tolerance_um = self._limits.tolerance_um
        short_um = tolerance_um + max(self._info.step_um, tolerance_um / 10)
        start_um = self.last.position_um
        if self._is_silent(self.last) and self._is_zero(target_um) and abs(start_um) > short_um:
            return [math.copysign(short_um, start_um), target_um]
        return [target_um]

    def begin_move(self, target_um: float) -> None:
        now = perf_counter()
        self._target_um, self._halted, self._rested = target_um, False, False
        self._marks = [_Mark(self.last.position_um, self._asked if self.last.moving else now, now)]

    def note_halt(self) -> None:
        self._halted = True

    def end_move(self) -> None:
        self._target_um = None

    def read(self, stage: Stage) -> str | None:
        """Updates `last`. Returns why the zero is lost, if it is."""
        asked = perf_counter()
        status, self._info = stage.status(), stage.info
        mark = _Mark(status.position_um, self._asked, perf_counter())
        if self._restarted(status, mark.latest):
            verdict: str | None = _RESET
        elif self._jumped(status, mark) if self._target_um is None else self._strayed(mark):
            verdict = (
                "the controller was reset, or gave a reading that the stage cannot have reached"
            )
        else:
            verdict = None
        self.last, self._asked, self._rested = status, asked, self._halted and not status.moving
        if not (self._is_zero(status.position_um) and status.moving):
            self._off_zero = not self._is_zero(status.position_um)
        return verdict

    def _restarted(self, status: StageStatus, now: float) -> bool:
        if self.last.homed or status.homed:
            return not status.homed
        if status.moving or status.position_um != 0:
            return False
        if self._target_um is None:
            return self._off_zero
        if not self._is_silent(status) or self._is_zero(self._target_um):
            return False
        # A move from zero that was stopped after a while had left it, even if no reading showed it.
        ran_s = now - self._marks[0].earliest - self._info.lag_s
        return self._off_zero or (self._halted and not self._rested and ran_s > _RESTART_S)

    def _jumped(self, status: StageStatus, mark: _Mark) -> bool:
        """With no move of ours under way."""
        top = self._top_um_per_s
        if math.isinf(top):
            if status.homed or status.moving or self.last.moving:
                return False  # the controller knows of this move, and we do not know its speed
            top = self._fastest_um_per_s
        speed = _SPEED_MARGIN * max(top, _BY_HAND_UM_PER_S)
        return self._too_far(self.last.position_um, mark, mark.earliest, speed)

    def _strayed(self, mark: _Mark) -> bool:
        """In a move of ours."""
        assert self._target_um is not None
        start, previous = self._marks[0], self._marks[-1]
        low_um, high_um = sorted((start.position_um, self._target_um))
        beyond_um = max(low_um - mark.position_um, mark.position_um - high_um)
        if beyond_um > _OFF_PATH_UM + self._limits.backlash_um + self._info.overshoot_um:
            return True
        speed = min(_SPEED_MARGIN * self._top_um_per_s, self._shown_um_per_s(mark.latest))
        if self._too_far(previous.position_um, mark, previous.earliest, speed):
            return True
        if abs(mark.position_um - previous.position_um) > self._tolerance_um:
            self._marks.append(mark)
        return self._set_off_from_zero()

    def _shown_um_per_s(self, now: float) -> float:
        """The most that this move can be doing by now, had it gone on gathering speed."""
        if len(self._marks) <= _FEWEST_MARKS:
            return math.inf
        first, middle, last = self._marks[1], self._marks[len(self._marks) // 2], self._marks[-1]
        speed = max(self._at_most(first, middle), self._at_most(middle, last))
        if math.isinf(speed):
            return speed
        covered_um = abs(last.position_um - first.position_um)
        seen = covered_um / (last.latest - first.earliest)
        self._fastest_um_per_s = max(self._fastest_um_per_s, seen)
        # An S-curve, the steepest profile in use, gains speed with the square of time.
        return speed * ((now - first.latest) / (middle.earliest - first.latest)) ** 2

    def _set_off_from_zero(self) -> bool:
        """A restart just before the command shows only once the move has shown its speed."""
        speed = self._shown_um_per_s(self._marks[-1].latest)
        if math.isinf(speed):
            return False
        start, first, last = self._marks[0], self._marks[1], self._marks[-1]
        return (
            last.earliest - first.latest > 2 * (first.latest - start.earliest)  # most was seen
            and self._too_far(start.position_um, first, start.earliest, speed)
            and not self._too_far(0.0, first, start.earliest, speed)
        )

    def _at_most(self, earlier: _Mark, later: _Mark) -> float:
        seconds = later.earliest - earlier.latest
        distance_um = abs(later.position_um - earlier.position_um) + self._info.step_um
        return distance_um / seconds if seconds > 0 else math.inf

    def _too_far(self, from_um: float, mark: _Mark, since: float, um_per_s: float) -> bool:
        seconds = mark.latest - since + self._info.lag_s
        return abs(mark.position_um - from_um) > um_per_s * seconds + 2 * self._tolerance_um

    def _is_silent(self, status: StageStatus) -> bool:
        return not (self._info.reports_resets or status.homed)

    def _is_zero(self, position_um: float) -> bool:
        return abs(position_um) <= self._tolerance_um

    @property
    def _tolerance_um(self) -> float:
        return self._limits.tolerance_with_um(self._info.step_um)

    @property
    def _top_um_per_s(self) -> float:
        stated = self._limits.top_speed_mm_per_s
        return stated * 1000 if stated else self._info.top_speed_um_per_s or math.inf
