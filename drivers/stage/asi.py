"""ASI MS-2000 and Tiger."""

from pydantic import Field

from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.stage.link import NUMBER, Link, LinkedStage, LinkSettings, decimal
from unlensed.drivers.stage.protocol import StageInfo, StageStatus, ZeroLost

_UNIT_UM = 0.1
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
        self.info = StageInfo(f"ASI on {settings.port}", _UNIT_UM)
        super().__init__(Link(settings, "\r"))

    def _greet(self) -> None:
        self.status()
        self._link.on_unasked = _notice

    def status(self) -> StageStatus:
        bits = int(self._command(f"RS {self._axis}", r"\d+"))
        if self._homing and not bits & _BUSY:
            self._homing = False
            if not bits & _AT_SWITCH:
                raise ZeroLost("homing ended short of the limit switch; reset HM on the controller")
            self._command(f"H {self._axis}=0")
        position = float(self._command(f"W {self._axis}", NUMBER))
        return StageStatus(position * _UNIT_UM, bool(bits & _BUSY))

    def start_move(self, z_um: float) -> None:
        self._command(f"M {self._axis}={decimal(z_um / _UNIT_UM, 1)}")

    def start_home(self) -> None:
        self._command(f"! {self._axis}")
        self._homing = True

    def halt(self) -> None:
        self._homing = False
        self._command("HALT")

    def _command(self, command: str, value: str = "") -> str:
        answer, code = self._link.ask(command, rf":A\s*({value})|:N-(\d+)").groups()
        if code and (command, code) != ("HALT", _HALTED):
            raise DeviceError(f"the ASI controller refused {command}: {_ERRORS.get(code, code)}")
        return answer


def _notice(line: str) -> None:
    if "RESET" in line:
        raise ZeroLost("the controller was reset")
