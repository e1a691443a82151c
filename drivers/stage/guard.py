"""The only way to move a stage, so that no caller can drive the sample into the sensor."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from unlensed.drivers.device import Cancelled, DeviceError
from unlensed.drivers.owner import Owner
from unlensed.drivers.stage.limits import Limits, MoveRefused, check_step
from unlensed.drivers.stage.protocol import ExplainsRunUp, Redefinable, Stage, ZeroLost
from unlensed.drivers.stage.travel import check_limits_suit_homing, check_target
from unlensed.drivers.stage.zero_watch import ZeroWatch
from unlensed.drivers.waiting import is_set_within, result_of

_POLL_S = 0.002
_HOMING_S, _HOMING_BEGINS_S = 300.0, 1.0
_BLOCKED_S = 0.5  # some drivers return from the command to home only once it is done
_BRAKING_S = 5.0
_CONFIRM_WITHIN_UM = 10.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StageState:
    z_um: float
    moving: bool
    doubt: str | None
    """Why the position cannot be trusted. While there is one, the limits are void."""


class GuardedStage:
    """Moves block their caller. `stop` and `state` may be used from any thread at any time."""

    def __init__(self, open_stage: Callable[[], Stage], limits: Limits) -> None:
        self.limits = limits
        self._owner = Owner("stage", open_stage)
        self._turn, self._depth = threading.RLock(), 0
        self._stopped = threading.Event()
        self._offset_um, self._commanded, self._slack_taken_up = 0.0, False, False
        self._homed, self._home_um = False, 0.0
        try:
            self.info = self._owner.call(lambda stage: stage.info)
            self._watch = ZeroWatch(self.info, limits)
            self._doubt = None if self.info.simulated else "the stage has just been connected"
            with suppress(ZeroLost):
                self.refresh()
        except BaseException:
            self._owner.close()
            raise

    @property
    def state(self) -> StageState:
        """As last read, without asking the controller."""
        last = self._watch.last
        return StageState(round(last.position_um + self._offset_um, 6), last.moving, self._doubt)

    @property
    def under_way(self) -> bool:
        """From the moment that a move is commanded, before any reading shows it."""
        return self._commanded or self._watch.last.moving

    def refresh(self) -> StageState:
        self._owner.call(self._read)
        return self.state

    def refresh_if_idle(self) -> None:
        """For a display. A move reads the position itself, and must be first to hear of faults."""
        self._owner.call(lambda stage: None if self._commanded else self._read(stage))

    def check_stack(self, heights_um: Sequence[float]) -> None:
        """Refuse a whole stack before its first move."""
        self.limits.check_stack(heights_um, self.info.step_um)
        self.trusted_z_um()
        for z_um in (self.limits.run_up_um(heights_um[0]), *heights_um):
            self._check_controller_allows(z_um)

    def trusted_z_um(self) -> float:
        state = self.refresh()
        if state.doubt:
            or_home = "" if self.info.by_hand else "home it or "
            raise MoveRefused(f"{state.doubt}; {or_home}confirm its position first")
        return state.z_um

    def move_to(self, z_um: float, *, within_um: float = math.inf) -> float:
        """Returns the measured z once the stage has settled."""
        with self.reserved():
            self.limits.check(z_um)
            self.trusted_z_um()
            self._check_controller_allows(z_um)
            self._slack_taken_up = False
            *pauses_um, target_um = self._watch.legs_um(z_um - self._offset_um)
            for pause_um in pauses_um:
                self._run_to(pause_um, math.inf)
            return self._run_to(target_um, within_um)

    def jog(self, step_um: float) -> float:
        with self.reserved():
            check_step(step_um, self.info.step_um)
            return self.move_to(self.trusted_z_um() + step_um, within_um=abs(step_um) / 2)

    def approach(self, z_um: float, *, within_um: float = math.inf) -> float:
        """Arrive from the sensor's side, so that backlash is the same at every height."""
        with self.reserved():
            self.limits.check(z_um)
            ahead_um = self.limits.sign * (z_um - self.trusted_z_um())
            self._check_controller_allows(z_um)
            least_um = -self.tolerance_um if self._slack_taken_up else self.limits.backlash_um
            if self.limits.backlash_um and ahead_um < least_um:
                self.limits.check(run_up_um := self.limits.run_up_um(z_um))
                self._owner.call(
                    lambda x: x.expect_run_up(z_um) if isinstance(x, ExplainsRunUp) else None
                )
                self.move_to(run_up_um)
            measured_um = self.move_to(z_um, within_um=within_um)
            self._slack_taken_up = True
            return measured_um

    def home(self, *, goes_away_from_sensor: bool) -> None:
        """The one move that no limit guards, so the caller must vouch for its direction."""
        if not goes_away_from_sensor:
            raise MoveRefused("homing needs the user's word that it goes away from the sensor")
        check_limits_suit_homing(self.limits, self.info)
        with self.reserved():
            with suppress(ZeroLost):
                self.refresh()
            self._run_home(is_there=self._homed and not self._doubt)
            info = self.info
            if info.homing_proof == "motion" and not (
                info.reports_resets or self._watch.last.homed
            ):
                # A restart on the way reads just like arrival. A second run makes up for it.
                self._run_home(is_there=True)
            self._owner.call(self._trust_home)

    def confirm_position(self, z_um: float) -> None:
        """Take the user's word that the stage is at `z_um`, as the limits count it."""

        def confirm(stage: Stage) -> None:
            with suppress(ZeroLost):
                self._read(stage)
            stage.unlock()
            if isinstance(stage, Redefinable):
                stage.redefine(z_um)
            self._watch.read(stage)
            status = self._watch.last
            if status.moving:
                raise MoveRefused("the stage is moving")
            if status.homed and abs(status.position_um - z_um) > _CONFIRM_WITHIN_UM:
                raise MoveRefused(
                    f"the controller is homed and reads {status.position_um:g} µm, not {z_um:g} µm"
                )
            self._offset_um = 0.0 if status.homed else z_um - status.position_um
            self._doubt, self._homed = None, False

        if not math.isfinite(z_um):
            raise MoveRefused(f"{z_um} is not a position")
        with self.reserved():
            self._owner.call(confirm)

    def stop(self) -> Future[None]:
        """Halt at once. Whoever holds the stage gets `Cancelled`, now or at their next move."""
        self._stopped.set()
        return self._owner.submit(self._halt)

    def wait(self, seconds: float) -> None:
        if is_set_within(self._stopped, seconds):
            raise Cancelled("the stage was stopped")

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Keep other threads from moving the stage."""
        if not self._turn.acquire(blocking=False):
            raise MoveRefused("the stage is busy")
        if not self._depth:
            self._stopped.clear()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            self._turn.release()

    def close(self) -> None:
        with suppress(DeviceError):
            result_of(self.stop())
        self._owner.close()

    @property
    def tolerance_um(self) -> float:
        return self.limits.tolerance_with_um(self.info.step_um)

    def _check_controller_allows(self, z_um: float) -> None:
        check_target(z_um, self.limits, self.info, offset_um=self._offset_um, homed=self._homed)

    def _run_to(self, reading_um: float, within_um: float) -> float:
        def start(stage: Stage) -> None:
            if self._doubt:  # a display's reading may have found it since ours
                raise ZeroLost(self._doubt)
            self._watch.begin_move(reading_um)
            stage.start_move(reading_um)

        start_um, z_um = self.state.z_um, reading_um + self._offset_um
        with self._motion(start):
            self._follow(self.info.stall_s, from_um=start_um)
            self.wait(self.limits.settle_s)
            if doubt := self.refresh().doubt:
                raise ZeroLost(doubt)
            measured_um = self.state.z_um
            if abs(measured_um - z_um) > min(self.tolerance_um, within_um):
                raise DeviceError(
                    f"the stage stopped at {measured_um:g} µm instead of {z_um:g} µm; it is "
                    "blocked, at a limit switch, or cannot make so fine a step"
                )
        return measured_um

    def _run_home(self, *, is_there: bool) -> None:
        """Once. Unless it `is_there` already, the stage must be seen to do it."""
        start_um, proof = self.state.z_um, self.info.homing_proof

        def start(stage: Stage) -> None:
            nonlocal is_there
            called = time.monotonic()
            doubt, self._doubt, self._slack_taken_up = self._doubt, "homing did not finish", False
            try:
                stage.start_home()
            except MoveRefused:
                self._doubt = doubt
                raise
            is_there |= time.monotonic() - called > _BLOCKED_S

        def has_begun() -> bool:
            state = self.refresh()
            moved = state.moving or abs(state.z_um - start_um) > self.tolerance_um
            return moved or proof == "driver" or self._watch.last.homed

        with self._motion(start):
            deadline = time.monotonic() + _HOMING_BEGINS_S
            while not (begun := has_begun()) and time.monotonic() < deadline:
                self.wait(_POLL_S)
            self._follow(_HOMING_S)
            self._home_um = self._watch.last.position_um
            if not (self._watch.last.homed if proof == "homed" else begun or is_there):
                raise DeviceError(
                    "the controller did not home the stage; check that its motor is on and that "
                    "it can home, or confirm the position instead"
                )

    def _trust_home(self, stage: Stage) -> None:
        """On the stage's thread, so that no reading's doubt is overwritten unseen."""
        self._read(stage)
        last, home_z_um = self._watch.last, self.info.home_z_um
        moved = last.moving or abs(last.position_um - self._home_um) > _CONFIRM_WITHIN_UM
        if moved or (self.info.homing_proof == "homed" and not last.homed):
            raise ZeroLost("the controller lost its zero just after homing")
        self._offset_um = 0.0 if home_z_um is None else home_z_um - last.position_um
        self._doubt, self._homed = None, True

    @contextmanager
    def _motion(self, command: Callable[[Stage], None]) -> Iterator[None]:
        """However the block is left early, Ctrl-C included, the stage halts."""

        def unless_stopped(stage: Stage) -> None:
            self.wait(0)  # on the stage's own thread, so that no stop slips in before the command
            self._commanded = True
            command(stage)

        try:
            self._owner.call(unless_stopped)
            self.wait(self.info.lag_s)
            yield
        except BaseException as error:
            if isinstance(error, MoveRefused):
                raise
            if isinstance(error, DeviceError):
                self._doubt = self._doubt or "the last move failed"
            elif isinstance(error, Cancelled) and math.isinf(self.info.stall_s):
                self._doubt = "the stage was left between two heights"
            try:
                result_of(self.stop())
            except DeviceError as halt_error:
                _log.warning("Could not halt the stage: %s", halt_error)
            raise
        finally:
            self._commanded = False
            with suppress(DeviceError):  # on the thread that reads, unless it is closed
                self._owner.submit(lambda stage: self._watch.end_move())

    def _follow(self, stall_s: float, from_um: float | None = None) -> None:
        """Until the move ends. With `from_um`, it must keep its zero and stay within the limits."""
        place_um, since = self.state.z_um, time.monotonic()
        while True:
            state = self.refresh()
            self.wait(0)
            if from_um is not None:
                if state.doubt:
                    raise ZeroLost(state.doubt)
                allowed_um = self.limits.overrun_um(from_um) + self.tolerance_um
                if self.limits.overrun_um(state.z_um) > allowed_um:
                    raise DeviceError(f"the stage ran past its limits, to {state.z_um:g} µm")
            if not state.moving:
                return
            if abs(state.z_um - place_um) > self.limits.tolerance_um / 2:
                place_um, since = state.z_um, time.monotonic()
            elif time.monotonic() - since > stall_s:
                raise DeviceError(f"the stage stalled at {state.z_um:g} µm")
            self.wait(_POLL_S)

    def _read(self, stage: Stage) -> None:
        before_um = self._watch.last.position_um
        try:
            lost = self._watch.read(stage)
        except DeviceError as error:
            self._doubt = str(error) if isinstance(error, ZeroLost) else "contact was lost"
            raise
        self._doubt = self._doubt or lost
        if (
            abs(self._watch.last.position_um - before_um) > self.tolerance_um
            and not self._commanded
        ):
            self._slack_taken_up = False

    def _halt(self, stage: Stage) -> None:
        self._send_halt(stage)
        deadline = time.monotonic() + _BRAKING_S
        while True:
            trusted = not self._doubt
            self._read(stage)
            if not self._watch.last.moving:
                return
            if trusted and self._doubt:  # a stop that names a position meant the old zero
                self._send_halt(stage)
            if time.monotonic() > deadline:
                self._doubt = self._doubt or "the stage did not stop"
                raise DeviceError("the stage does not stop; switch it off")
            time.sleep(_POLL_S)

    def _send_halt(self, stage: Stage) -> None:
        try:
            stage.halt()
        except ZeroLost as error:
            self._doubt = self._doubt or str(error)
        except DeviceError:
            self._doubt = self._doubt or "the stage did not stop cleanly"
            raise
        self._watch.note_halt()
        time.sleep(self.info.lag_s)
