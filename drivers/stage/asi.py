"""ASI MS-2000 and Tiger."""

from contextlib import suppress

from pydantic import Field

from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.stage.link import NUMBER, Link, LinkedStage, LinkSettings, decimal
from unlensed.drivers.stage.protocol import StageInfo, StageStatus, ZeroLost

_USUAL_UNITS_PER_MM = 10000
_OWN_MOVES = ("B", "OS")  # backlash and overshoot: each runs past the target, and back
_BUSY, _AT_SWITCH = 0x01, 0xC0
_HALTED = "21"
_ERRORS = {"1": "unknown command", "2": "there is no such axis", "4": "out of range"}


class AsiStage(LinkedStage):
    """Homing runs to a limit switch, which then becomes zero."""

    class Settings(LinkSettings):
        baud: int = Field(9600, gt=0, description="9600 for an MS-2000, 115200 for a Tiger")
        axis: str = Field("Z", pattern="^[A-Z]$", description="The axis that carries the sample")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._axis, self._homing = settings.axis, False
        self._name = f"ASI on {settings.port}"
        self._own_moves_mm: dict[str, float] = {}
        self._own_moves_off = False
        super().__init__(Link(settings, "\r"))

    def _greet(self) -> None:
        with suppress(DeviceError):  # another program may have left a Tiger's replies without :A
            self._command("VB F=0")
        self._read_settings()
        self.status()
        self._link.on_unasked = _notice

    def _read_settings(self) -> None:
        """Again whenever the stage is to be trusted, as a restart brings back the saved ones."""
        unit_um = 1000 / abs(self._setting("UM") or _USUAL_UNITS_PER_MM)
        speed, self._own_moves_off = self._setting("S"), False
        self.info = StageInfo(
            self._name, unit_um, top_speed_um_per_s=speed and speed * 1000, homing_proof="driver"
        )

    def status(self) -> StageStatus:
        bits = int(self._command(f"RS {self._axis}", r"\d+"))
        if self._homing and not bits & _BUSY:
            self._homing = False
            if not bits & _AT_SWITCH:
                raise ZeroLost("homing ended short of the limit switch; reset HM on the controller")
            self._command(f"H {self._axis}=0")
        position = float(self._command(f"W {self._axis}", NUMBER))
        self._own_moves_off &= position != 0  # a restart there goes unnoticed, and restores them
        return StageStatus(position * self.info.step_um, bool(bits & _BUSY))

    def start_move(self, z_um: float) -> None:
        if not self._own_moves_off:
            for name in _OWN_MOVES:
                if mm := self._setting(name):
                    self._own_moves_mm[name] = mm
                    self._command(f"{name} {self._axis}=0")
            self._own_moves_off = True
        self._command(f"M {self._axis}={decimal(z_um / self.info.step_um, 1)}")

    def start_home(self) -> None:
        self._read_settings()
        self._command(f"! {self._axis}")
        self._homing = True

    def halt(self) -> None:
        self._homing = False
        self._command("HALT")

    def unlock(self) -> None:
        self._read_settings()

    def close(self) -> None:
        with suppress(DeviceError):
            for name, mm in self._own_moves_mm.items():
                self._command(f"{name} {self._axis}={decimal(mm)}")
        super().close()

    def _setting(self, name: str) -> float | None:
        """None if this firmware has no such thing. The A comes first for some, last for others."""
        reply = rf":?(?:A\s*)?{self._axis}=({NUMBER})\s*A?|:N-\d+"
        value = self._link.ask(f"{name} {self._axis}?", reply)[1]
        return None if value is None else float(value)

    def _command(self, command: str, value: str = "") -> str:
        answer, code = self._link.ask(command, rf":A\s*({value})|:N-(\d+)").groups()
        if code and (command, code) != ("HALT", _HALTED):
            raise DeviceError(f"the ASI controller refused {command}: {_ERRORS.get(code, code)}")
        return answer


def _notice(line: str) -> None:
    if "RESET" in line:
        raise ZeroLost("the controller was reset")
