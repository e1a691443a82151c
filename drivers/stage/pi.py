"""PI controllers that speak GCS 2."""

import time
from contextlib import suppress
from typing import Literal

from pydantic import Field

from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.stage.limits import MoveRefused
from unlensed.drivers.stage.link import NUMBER, Link, LinkedStage, LinkSettings, decimal
from unlensed.drivers.stage.protocol import StageInfo, StageStatus

_UNITS_UM = {"mm": 1000.0, "um": 1.0, "µm": 1.0}
_UNKNOWN_COMMAND, _STOPPED = 2, 10
_ENABLING_S = 10.0
_ERRORS = {
    5: "it is not homed, or its servo is off",
    7: "the position is beyond the controller's own limits",
    15: "there is no such axis",
    216: "it hit a limit switch",
    -1024: "it cannot follow the move",
}


class PiStage(LinkedStage):
    class Settings(LinkSettings):
        axis: str = Field("1", pattern=r"^\w+$", coerce_numbers_to_str=True, description="Its name")
        unit: Literal["mm", "um"] | None = Field(None, description="If the controller does not say")
        home_command: Literal["FRF", "FNL", "FPL"] = Field(
            "FRF", description="To the reference switch, or to the negative or positive limit"
        )

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings, self._axis = settings, settings.axis
        self._busy = self._homing = False
        super().__init__(Link(settings, "\n"))

    def _greet(self) -> None:
        self.info = StageInfo(self._link.ask("*IDN?", r".*,.*")[0], homing_proof="homed")
        self._says_ready = False
        with suppress(DeviceError):  # not every controller knows the question
            self._is_ready()
            self._says_ready = True
        if not self._says_ready:
            self._link.send("")  # it may have taken the byte for the start of a line
        self._error()
        unit = self._settings.unit or (self._ask_if_known("PUN?") or "").lower()
        if unit not in _UNITS_UM:
            raise DeviceError(
                "the controller does not name its unit; set the stage's unit to mm or um"
            )
        self._unit_um = _UNITS_UM[unit]
        # A piezo stage has an absolute sensor, and no such command.
        self._needs_homing = self._ask_if_known("FRF?") is not None

    def status(self) -> StageStatus:
        working = self._says_ready and not self._is_ready()
        servo = self._ask("SVO?", "[01]") == "1"
        moving = working or (self._busy and servo and self._ask("ONT?", "[01]") == "0")
        position_um = float(self._ask("POS?", NUMBER)) * self._unit_um
        # Asked after the position, so that it vouches for it.
        referenced = not self._needs_homing or self._ask("FRF?", "[01]") == "1"
        if self._homing and not self._says_ready:
            moving = servo  # for one more reading once referenced, as this one is from before
            self._homing = servo and not referenced
        self._busy = moving
        self._check("the move")
        return StageStatus(position_um, moving, servo and referenced)

    def start_move(self, z_um: float) -> None:
        self._command("MOV", decimal(z_um / self._unit_um))
        self._busy = True

    def start_home(self) -> None:
        if not self._needs_homing:
            raise MoveRefused("this stage cannot be homed; confirm its position instead")
        self._switch_on()
        self._command(self._settings.home_command)
        self._busy = self._homing = True

    def halt(self) -> None:
        self._homing = False
        self._link.send_bytes(b"\x18")
        self._check("the stop")

    def unlock(self) -> None:
        if self._needs_homing and self._ask("FRF?", "[01]") == "0":
            raise DeviceError("this PI stage does not move until it is homed")
        self._switch_on()

    def _switch_on(self) -> None:
        self._link.send(f"EAX {self._axis} 1")  # only some controllers have, and need, this
        if (code := self._error()) not in (0, _STOPPED, _UNKNOWN_COMMAND):
            raise _refusal("EAX", code)
        deadline = time.monotonic() + _ENABLING_S
        while self._says_ready and not self._is_ready():
            if time.monotonic() > deadline:
                raise DeviceError("the PI controller stays busy after enabling its axis")
            time.sleep(0.02)
        self._command("SVO", "1")

    def _is_ready(self) -> bool:
        self._link.send_bytes(b"\x07")
        return self._link.expect("[\xb0\xb1]", "ready?")[0] == "\xb1"

    def _ask(self, query: str, value: str) -> str:
        return self._link.ask(f"{query} {self._axis}", rf"{self._axis}=\s*({value})")[1]

    def _ask_if_known(self, query: str) -> str | None:
        """An unknown query has no reply, so the error code comes first."""
        self._link.send(f"{query} {self._axis}")
        value, code = self._link.ask("ERR?", rf"{self._axis}=\s*(.*)|(-?\d+)").groups()
        if code is None:
            self._link.expect(r"-?\d+", "ERR?")
        elif int(code) != _UNKNOWN_COMMAND:
            raise _refusal(query, int(code))
        return value

    def _command(self, name: str, value: str = "") -> None:
        self._link.send(f"{name} {self._axis} {value}".strip())
        self._check(name)

    def _check(self, what: str) -> None:
        if (code := self._error()) not in (0, _STOPPED):
            raise _refusal(what, code)

    def _error(self) -> int:
        return int(self._link.ask("ERR?", r"-?\d+")[0])


def _refusal(what: str, code: int) -> DeviceError:
    return DeviceError(f"the PI controller refused {what}: {_ERRORS.get(code, f'error {code}')}")
