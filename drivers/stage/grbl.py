"""GRBL 1.1, in machine coordinates."""

import re
import time
from contextlib import suppress
from typing import Literal

from pydantic import Field

from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.stage.link import NUMBER, Link, LinkedStage, LinkSettings, decimal
from unlensed.drivers.stage.protocol import StageInfo, StageStatus, ZeroLost

_BANNER = r".*Grbl\w* \d.*"
_REPLY = r"ok|error:\d+"
_AXES = rf"{NUMBER}(?:,{NUMBER})*"
_REPORT = rf"<(\w+)(?::(\d))?\|([MW])Pos:({_AXES})(\|.*)?>"
_REPORT_PERIOD_S = 0.2  # the maker asks for no more than five reports a second
_BOOT_S, _BRAKING_S = 2.5, 5.0
_BRAKING = (("Hold", "1"), ("Run", None), ("Jog", None))
_ALARMS = {
    "1": "hit a limit switch",
    "2": "was sent past its soft limit",
    "3": "was reset in mid-move",
}
_ERRORS = {"5": "homing is not enabled ($22)", "9": "it is locked by an alarm"}


class GrblStage(LinkedStage):
    """`ok` only means queued. The `ok` of a dwell that follows a move says that it has ended."""

    class Settings(LinkSettings):
        axis: Literal["X", "Y", "Z"] = Field("Z", description="The axis that carries the sample")
        speed_mm_per_s: float = Field(0.5, gt=0, description="Speed of moves")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings, self._axis = settings, "XYZ".index(settings.axis)
        self._busy: Literal["moving", "homing"] | None = None
        self._work_offset: float | None = None
        self._position_um, self._reported = 0.0, 0.0
        super().__init__(Link(settings, "\n"))

    def _greet(self) -> None:
        with suppress(DeviceError):  # opening the port restarts most boards, but not all
            self._link.expect(_BANNER, "", _BOOT_S)
        lines: list[str] = []
        self._link.on_unasked = lines.append
        self._command("$$")
        values = dict(re.findall(rf"^\$(\d+)=({NUMBER})", "\n".join(lines), re.MULTILINE))
        if not (steps_per_mm := float(values.get(f"10{self._axis}", 0))):
            raise DeviceError(f"{self._settings.port} does not answer like GRBL 1.1")
        self._report_unit_um = 25400 if values.get("13") == "1" else 1000
        self.info = StageInfo(f"GRBL on {self._settings.port}", 1000 / steps_per_mm)
        self._link.on_unasked = self._notice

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
        self._link.send("$H")
        self._busy = "homing"

    def halt(self) -> None:
        homing, self._busy = self._busy == "homing", None
        # A reset in motion loses the position, so hold first. Homing heeds nothing but a reset.
        try:
            if not homing:
                self._hold()
        finally:
            self._reset()

    def unlock(self) -> None:
        if (state := self._report()[0]) == "Alarm":
            self._command("$X")
        elif state in ("Hold", "Door"):
            self.halt()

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
            # After a limit alarm GRBL answers nothing until it is reset.
            with suppress(DeviceError):
                self._link.on_unasked = lambda line: None
                self._reset()
            self._link.on_unasked = self._notice
            raise ZeroLost(f"the stage {_ALARMS.get(alarm[1], f'raised {line}')}")


def _check(reply: str, command: str) -> None:
    if reply != "ok":
        raise DeviceError(f"GRBL refused {command}: {_ERRORS.get(reply[6:], reply)}")
