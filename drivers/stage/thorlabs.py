"""Thorlabs motor controllers, through the maker's XA library."""

import atexit
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.device import DeviceError, Surroundings, failing_as, import_extra
from unlensed.drivers.stage.protocol import StageInfo, StageStatus, ZeroLost

_REPLY_MS = 1000
_MOVING, _HOMING, _HOMED, _POSITION_ERROR = 0xF0, 0x200, 0x400, 0x4000
_UNITS_UM = {"TLMC_Unit_Millimetres": 1000.0, "TLMC_Unit_Micrometres": 1.0}


@cache
def system_manager() -> Any:
    """The library starts once in a process."""
    manager = import_extra("thorlabs_xa.shared.system_manager", "thorlabs").SystemManager.instance()
    manager.startup()
    atexit.register(manager.shutdown)
    return manager


class ThorlabsStage:
    class Settings(device.Settings):
        serial_number: str = Field(pattern=r"^[\w-]+$", coerce_numbers_to_str=True)
        actuator: str = Field("", description="Such as Z825, if the controller cannot tell")

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._enums = import_extra("thorlabs_xa.shared.enums", "thorlabs")
        failure = import_extra("thorlabs_xa.shared.xa_error_factory", "thorlabs").XADeviceException
        self._errors = failing_as(f"the Thorlabs stage {settings.serial_number}", failure)
        # A pushed status would go on looking healthy after the cable is pulled.
        mode = self._enums.TLMC_OperatingMode.TLMC_OperatingMode_ManualStatusPolling
        self._device = self._errors(system_manager().open_device)(settings.serial_number, "", mode)
        self._found_moves: Any = None
        try:
            if settings.actuator:
                self._call("set_connected_product", settings.actuator)
            distance = self._enums.TLMC_ScaleType.TLMC_ScaleType_Distance
            length, unit = self._call("convert_from_device_units_to_physical", distance, 10**6)
            if unit.name not in _UNITS_UM:
                raise DeviceError("the controller knows no linear actuator; name it in the profile")
            name = f"Thorlabs {self._device.part_number} {settings.serial_number}"
            step_um = length * _UNITS_UM[unit.name] / 10**6
            self.info = StageInfo(name, step_um, lag_s=0.25, homing_proof="homed")
        except BaseException:
            self.close()
            raise

    def status(self) -> StageStatus:
        bits = int(self._call("get_universal_status_bits", _REPLY_MS))
        if bits & _POSITION_ERROR:
            raise ZeroLost("the stage cannot follow its move")
        if hasattr(self._device, "get_position_counter"):
            counts = self._call("get_position_counter", _REPLY_MS)
        else:
            counts = self._call("get_universal_status", _REPLY_MS).position
        moving = bool(bits & (_MOVING | _HOMING))
        return StageStatus(counts * self.info.step_um, moving, bool(bits & _HOMED))

    def start_move(self, z_um: float) -> None:
        self._end_backlash_moves()
        absolute = self._enums.TLMC_MoveMode.TLMC_MoveMode_Absolute
        self._call("move", absolute, round(z_um / self.info.step_um), 0)

    def start_home(self) -> None:
        self.unlock()
        self._call("home", 0)

    def halt(self) -> None:
        self._call("stop", self._enums.TLMC_StopMode.TLMC_StopMode_Immediate, 0)

    def unlock(self) -> None:
        self._call("set_enable_state", self._enums.TLMC_EnableState.TLMC_Enabled)
        if hasattr(self._device, "get_velocity_params"):
            velocity = self._enums.TLMC_ScaleType.TLMC_ScaleType_Velocity
            top = self._call("get_velocity_params", _REPLY_MS).max_velocity
            speed, unit = self._call("convert_from_device_units_to_physical", velocity, top)
            self.info = replace(self.info, top_speed_um_per_s=speed * _UNITS_UM.get(unit.name, 0))

    def close(self) -> None:
        if self._found_moves:
            with suppress(DeviceError):
                self._call("set_general_move_params", self._found_moves)
        self._call("close")

    def _end_backlash_moves(self) -> None:
        """The controller's own would run past a limit. A restart brings them back."""
        if hasattr(self._device, "get_general_move_params"):
            moves = self._call("get_general_move_params", _REPLY_MS)
            if moves.backlash_distance:
                self._found_moves, moves.backlash_distance = copy(moves), 0
                self._call("set_general_move_params", moves)

    def _call(self, name: str, *arguments: object) -> Any:
        if not hasattr(self._device, name):
            raise DeviceError(f"the {self._device.part_number} is not a supported motor controller")
        return self._errors(getattr(self._device, name))(*arguments)
