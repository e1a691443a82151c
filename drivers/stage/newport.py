"""Newport SMC100 and CONEX-CC."""

import time
from contextlib import suppress

from pydantic import Field

from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.stage.link import NUMBER, Link, LinkedStage, LinkSettings, decimal
from unlensed.drivers.stage.protocol import StageInfo, StageStatus, ZeroLost

_NOT_REFERENCED = range(0x0A, 0x15)
_HOMING = (0x1E, 0x1F)
_MOVING = 0x28
_DISABLED = range(0x3C, 0x40)
_END_OF_RUN = 0b11
_REFUSALS = {
    "C": "a value is out of range",
    "G": "the position is beyond the controller's own limits",
    "H": "it is not homed",
    "J": "the motor is disabled",
    "L": "it is homing",
    "M": "it is moving",
}


class NewportStage(LinkedStage):
    class Settings(LinkSettings):
        baud: int = Field(57600, gt=0, description="57600 for an SMC100, 921600 for a CONEX-CC")
        address: int = Field(1, ge=1, le=31, description="The controller's number in its chain")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._address, self._homing = settings.address, False
        self._home_due: float | None = None
        super().__init__(Link(settings, "\r\n", xonxoff=True))

    def _greet(self) -> None:
        name = f"Newport {self._ask('VE', '.+').strip()}"
        self.info = StageInfo(name, overshoot_um=self._hysteresis_um(), homing_proof="homed")

    def _hysteresis_um(self) -> float:
        """It runs this far past a target and back. Only rewriting its flash would end that."""
        prefix = f"0?{self._address}"
        self._link.send(f"{self._address}BH?")  # no reply if it is unknown
        value = self._link.ask(f"{self._address}TE", f"{prefix}(?:BH({NUMBER})|TE.)")[1]
        if value is None:
            return 0.0
        self._link.expect(f"{prefix}TE.", "TE")
        return abs(float(value)) * 1000

    def status(self) -> StageStatus:
        if self._home_due is not None:
            return self._home_once_restarted(self._home_due)
        errors, state = divmod(int(self._ask("TS", "[0-9A-F]{6}"), 16), 256)
        if errors & _END_OF_RUN and not self._homing:
            raise ZeroLost("the stage hit a limit switch")
        if errors & ~_END_OF_RUN & 0x3EF:  # bit 4 only notes the stage's type
            raise DeviceError(f"the Newport controller reports the error {errors:04X}")
        self._homing = state in _HOMING
        homed = state not in _NOT_REFERENCED and not self._homing
        position_um = float(self._ask("TP", NUMBER)) * 1000
        return StageStatus(position_um, self._homing or state == _MOVING, homed)

    def start_move(self, z_um: float) -> None:
        self._command(f"PA{decimal(z_um / 1000)}")

    def start_home(self) -> None:
        # It homes only when it is not referenced, and only a restart gets it there.
        if self._state() not in _NOT_REFERENCED:
            self._link.send(f"{self._address}RS")
        self._home_due = time.monotonic() + 15

    def halt(self) -> None:
        self._home_due = None
        self._link.send(f"{self._address}ST")
        self._ask("TE", ".")  # a stop at rest counts as an error

    def unlock(self) -> None:
        if (state := self._state()) in _NOT_REFERENCED:
            raise DeviceError("a Newport controller does not move until it is homed")
        if state in _DISABLED:
            self._command("MM1")

    def _home_once_restarted(self, deadline: float) -> StageStatus:
        restarted = False
        with suppress(DeviceError):  # it is silent while it restarts
            restarted = self._state() in _NOT_REFERENCED
        if restarted:
            self._home_due, self._homing = None, True
            self._command("OR")
        elif time.monotonic() > deadline:
            self._home_due = None
            raise DeviceError("the Newport controller did not restart for homing")
        return StageStatus(0.0, moving=True)

    def _state(self) -> int:
        return int(self._ask("TS", "[0-9A-F]{6}")[4:], 16)

    def _ask(self, name: str, value: str) -> str:
        return self._link.ask(f"{self._address}{name}", rf"0?{self._address}{name}({value})")[1]

    def _command(self, command: str) -> None:
        """A refusal is silent, so ask."""
        self._link.send(f"{self._address}{command}")
        if (code := self._ask("TE", ".")) != "@":
            raise DeviceError(f"the controller refused {command}: {_REFUSALS.get(code, code)}")
