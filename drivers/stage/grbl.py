"""GRBL 1.1, in machine coordinates."""

import re
import time
from contextlib import suppress
from typing import Literal

from pydantic import Field

from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.stage.limits import MoveRefused
from unlensed.drivers.stage.link import NUMBER, Link, LinkedStage, LinkSettings, decimal
from unlensed.drivers.stage.protocol import StageInfo, StageStatus, ZeroLost

_BANNER = r".*Grbl\w* \d.*"
_REPLY = r"ok|error:\d+"
_AXES = rf"{NUMBER}(?:,{NUMBER})*"
_REPORT = rf"<(\w+)(?::(\d))?\|([MW])Pos:({_AXES})(\|.*)?>"
_REPORT_PERIOD_S = 0.2  # the maker asks for no more than five reports a second
_BOOT_S, _ALARM_S, _BRAKING_S = 2.5, 3.0, 5.0
_BRAKING = (("Hold", "1"), ("Run", None), ("Jog", None))
_ALARMS = {
    "1": "hit a limit switch",
    "2": "was sent past its soft limit",
    "3": "was reset in mid-move",
    "6": "was stopped while homing",
    "8": "did not get clear of its homing switch ($27)",
    "9": "did not find a homing switch",
}
_WANTS_RESET = r"\[MSG:Reset to continue\]"
_ALWAYS_HOLD = 255
_ERRORS = {"9": "it is locked by an alarm"}


class GrblStage(LinkedStage):
    """`ok` only means queued. The `ok` of a dwell that follows a move says that it has ended."""

    class Settings(LinkSettings):
        axis: Literal["X", "Y", "Z"] = Field("Z", description="The axis that carries the sample")
        speed_mm_per_s: float = Field(0.5, gt=0, description="Speed of moves")
        home_z_um: float | None = Field(
            None, description="The z at which homing ends, if not in machine coordinates"
        )
        home_all_axes: bool = Field(False, description="Homing may move the other axes too")
        hold_motors: bool = Field(True, description="Keep the current on, so that it cannot sag")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings, self._axis = settings, "XYZ".index(settings.axis)
        self._busy: Literal["moving", "homing"] | None = None
        self._work_offset: float | None = None
        self._position_um, self._reported = 0.0, 0.0
        self._changed_idle_delay = False
        super().__init__(Link(settings, "\n"))

    def _greet(self) -> None:
        with suppress(DeviceError):  # opening the port restarts most boards, but not all
            self._link.expect(_BANNER, "", _BOOT_S)
        try:
            listing = self._listing("$$")
        except DeviceError:  # an alarm or a hold from before we came makes it deaf
            self._reset()
            listing = self._listing("$$")
        found = re.findall(rf"^\$(\d+)=({NUMBER})", listing, re.MULTILINE)
        values = {int(number): float(value) for number, value in found}
        if not values.get(100 + self._axis):
            raise DeviceError(f"{self._settings.port} does not answer like GRBL 1.1")
        _check_start_up_lines(self._listing("$N"))
        options = "".join(re.findall(r"\[OPT:([^,\]]*)", self._listing("$I")))
        self._can_home = bool(values.get(22, 1))
        self._homes_one_axis = "H" in options  # without it, $HZ leaves GRBL stuck
        self._report_unit_um = 25400 if values.get(13) else 1000
        self._idle_delay = int(values.get(1, _ALWAYS_HOLD))
        self.info = self._describe(values, zero_at_home="Z" in options)
        self._link.on_unasked = self._notice

    def _describe(self, values: dict[int, float], *, zero_at_home: bool) -> StageInfo:
        # Machine space is negative, unless a build puts zero at a switch at the negative end.
        positive = zero_at_home and int(values.get(23, 0)) >> self._axis & 1
        length_um = values.get(130 + self._axis, 0) * 1000
        travel_um = (0.0, length_um) if positive else (-length_um, 0.0)
        return StageInfo(
            f"GRBL on {self._settings.port}",
            1000 / values[100 + self._axis],
            top_speed_um_per_s=values.get(110 + self._axis, 0) * 1000 / 60,
            reports_resets=True,
            homing_proof="driver",
            travel_um=travel_um if length_um and self._can_home else None,
            soft_limits=bool(values.get(20)),
            home_z_um=self._settings.home_z_um,
        )

    def status(self) -> StageStatus:
        if self._busy and (line := self._link.next_line()):
            self._notice(line)
        # GRBL sends no reports while it homes.
        recent = time.monotonic() - self._reported < _REPORT_PERIOD_S
        if self._busy == "homing" or (self._busy and recent):
            return StageStatus(self._position_um, moving=True)
        was_busy, state = bool(self._busy), self._report()[0]
        if was_busy and state in ("Hold", "Door"):
            raise DeviceError("the stage was paused at the controller")
        return StageStatus(self._position_um, moving=was_busy or state in ("Run", "Jog", "Home"))

    def start_move(self, z_um: float) -> None:
        target, feed = decimal(z_um / 1000, 4), decimal(self._settings.speed_mm_per_s * 60, 3)
        self._command(f"G21 G90 G94 G53 G1 {self._settings.axis}{target} F{feed}")
        self._link.send("G4 P0")
        self._busy = "moving"

    def start_home(self) -> None:
        axis = self._settings.axis
        if not self._can_home:
            raise MoveRefused("GRBL's homing is not enabled ($22); confirm the position instead")
        if not (self._settings.home_all_axes or self._homes_one_axis):
            raise MoveRefused(
                f"this GRBL cannot be told to home {axis} alone, and usually moves X, Y and Z; "
                "set the stage's home_all_axes if that is safe, or confirm the position instead"
            )
        self._hold_motors()
        self._link.send("$H" if self._settings.home_all_axes else f"$H{axis}")
        self._busy = "homing"

    def halt(self) -> None:
        homing, self._busy = self._busy == "homing", None
        # A reset in motion loses the position, so hold first. Homing heeds nothing but a reset.
        try:
            if not homing:
                self._hold()
        finally:
            self._reset()
        held_um = self._position_um
        self._report()
        if not homing and self._position_um != held_um:  # that greeting was not for our reset
            raise ZeroLost("the controller was reset")

    def unlock(self) -> None:
        if (state := self._report()[0]) == "Alarm":
            self._command("$X")
        elif state in ("Hold", "Door"):
            self.halt()
        self._hold_motors()

    def close(self) -> None:
        if self._changed_idle_delay:
            with suppress(DeviceError):
                self._command(f"$1={self._idle_delay}")
        super().close()

    def _hold_motors(self) -> None:
        """By default GRBL cuts the current 25 ms after a move, and a vertical stage may sag."""
        wanted = self._settings.hold_motors and self._idle_delay != _ALWAYS_HOLD
        if wanted and not self._changed_idle_delay:  # it is kept through a restart
            self._command(f"$1={_ALWAYS_HOLD}")
            self._changed_idle_delay = True

    def _hold(self) -> None:
        self._link.send_bytes(b"!")
        deadline = time.monotonic() + _BRAKING_S
        while self._report() in _BRAKING and time.monotonic() < deadline:
            time.sleep(0.02)

    def _reset(self) -> None:
        self._link.send_bytes(b"\x18")
        self._link.expect(_BANNER, "a reset", _BOOT_S)

    def _command(self, line: str) -> None:
        _check(self._link.ask(line, _REPLY)[0], line)

    def _listing(self, command: str) -> str:
        """What it prints before its `ok`, or its refusal."""
        lines: list[str] = []
        self._link.on_unasked = lines.append
        self._link.ask(command, _REPLY)
        return "\n".join(lines)

    def _report(self) -> tuple[str, str | None]:
        for _ in range(32):  # the work offset comes with every 10th to 30th report
            self._link.send_bytes(b"?")
            state, detail, origin, axes, rest = self._link.expect(_REPORT, "?").groups()
            if offsets := re.search(rf"\|WCO:({_AXES})", rest or ""):
                self._work_offset = float(offsets[1].split(",")[self._axis])
            if (offset := 0.0 if origin == "M" else self._work_offset) is not None:
                position = float(axes.split(",")[self._axis]) + offset
                self._position_um = round(position * self._report_unit_um, 6)
                self._reported = time.monotonic()
                return state, detail
        raise DeviceError("GRBL does not report its machine position; set $10=1")

    def _notice(self, line: str) -> None:
        if re.fullmatch(_REPLY, line):
            busy, self._busy = self._busy, None
            if busy:
                _check(line, "$H" if busy == "homing" else "the move")
        elif re.fullmatch(_BANNER, line):
            self._busy = None
            raise ZeroLost("the controller was reset")
        elif alarm := re.fullmatch(r"ALARM:(\d+)", line):
            self._busy = None
            self._outlast_alarm()
            raise ZeroLost(f"the stage {_ALARMS.get(alarm[1], f'raised {line}')}")

    def _outlast_alarm(self) -> None:
        """GRBL is deaf for 500 ms. Then it restarts, or asks for a reset and heeds nothing else."""
        self._link.on_unasked = lambda line: None
        with suppress(DeviceError):
            if self._link.expect(f"({_WANTS_RESET})|{_BANNER}", "", _ALARM_S)[1]:
                self._reset()
        self._link.on_unasked = self._notice


def _check_start_up_lines(listing: str) -> None:
    """GRBL runs them after homing, and after the reset that ends every stop."""
    for name, line in re.findall(r"^(\$N\d+)=(.+)", listing, re.MULTILINE):
        codes = {float(code) for code in re.findall(r"G\s*(\d+\.?\d*)", line.upper())}
        sets_offset = codes & {10, 43.1, 92}
        if codes & {28, 30} or (re.search("[XYZABC]", line.upper()) and not sets_offset):
            raise DeviceError(
                f"GRBL's start-up line {name}={line} would move the stage after every stop; "
                f"clear it by sending {name}= from a terminal"
            )


def _check(reply: str, command: str) -> None:
    if reply != "ok":
        raise DeviceError(f"GRBL refused {command}: {_ERRORS.get(reply[6:], reply)}")
