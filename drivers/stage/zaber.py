"""Zaber stages, through the maker's library, in native units so that it needs no web service."""

from typing import Any

from pydantic import Field

from unlensed.drivers.device import DeviceError, Surroundings, failing_as, import_extra
from unlensed.drivers.stage.link import LinkSettings
from unlensed.drivers.stage.protocol import StageInfo, StageStatus, ZeroLost

_FAULTS = {"FS": "stalled", "FE": "hit a limit switch"}


class ZaberStage:
    class Settings(LinkSettings):
        step_um: float = Field(gt=0, description="The microstep size, from the stage's data sheet")
        address: int = Field(1, ge=1, le=99, description="The device's number in its chain")
        axis: int = Field(1, ge=1, le=9)

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        library = import_extra("zaber_motion", "zaber")
        self._errors = failing_as(f"the Zaber stage on {settings.port}", library.MotionLibException)
        self._settings = settings
        self.info = StageInfo(f"Zaber on {settings.port}", settings.step_um, homing_proof="homed")
        opener = import_extra("zaber_motion.ascii", "zaber").Connection.open_serial_port
        self._connection = self._errors(opener)(settings.port, settings.baud, direct=True)
        self._connection.default_request_timeout = round(settings.timeout_s * 1000)

    def status(self) -> StageStatus:
        reply = self._command("get pos")
        if reply.warning_flag.startswith("F"):
            self._command("warnings clear")
            what = _FAULTS.get(reply.warning_flag, f"reports the fault {reply.warning_flag}")
            raise ZeroLost(f"the stage {what}")
        if not reply.data.lstrip("-").isdecimal():
            raise DeviceError(f"the Zaber stage gave the garbled position {reply.data!r}")
        homed = reply.warning_flag not in ("WR", "WH")
        return StageStatus(int(reply.data) * self._settings.step_um, reply.status == "BUSY", homed)

    def start_move(self, z_um: float) -> None:
        self._command(f"move abs {round(z_um / self._settings.step_um)}")

    def start_home(self) -> None:
        self._command("home")

    def halt(self) -> None:
        self._command("stop")

    def unlock(self) -> None:
        if not self.status().homed:
            raise DeviceError("a Zaber stage does not move until it is homed")

    def close(self) -> None:
        self._errors(self._connection.close)()

    def _command(self, command: str) -> Any:
        send = self._errors(self._connection.generic_command)
        return send(command, self._settings.address, self._settings.axis)
