"""Any focus stage that Micro-Manager drives."""

import re

from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.micromanager import (
    CoreSettings,
    acquire_core,
    micromanager_errors,
    release_core,
)
from unlensed.drivers.stage.protocol import StageInfo, StageStatus

_ARRIVED_UM = 0.5
# The properties in which adapters, such as ASI's two, give a controller's own moves past a target.
_OVERSHOOTS_UM = {r"Backlash-B": 1000, r"(?i)(backlash|overshoot).*\(um\)": 1}


class MicroManagerStage:
    Settings = CoreSettings

    @micromanager_errors
    def __init__(self, settings: CoreSettings, surroundings: Surroundings) -> None:
        self._settings, self._core = settings, acquire_core(settings)
        self._label = settings.label or self._core.getFocusDevice()
        if not self._label:
            self.close()
            raise DeviceError(f"{settings.config} names no focus stage")
        self._target_um: float | None = None
        try:
            overshoot_um = sum(
                abs(float(self._core.getProperty(self._label, name))) * unit_um
                for name in self._core.getDevicePropertyNames(self._label)
                for pattern, unit_um in _OVERSHOOTS_UM.items()
                if re.fullmatch(pattern, name)
            )
        except BaseException:
            self.close()
            raise
        self.info = StageInfo(f"Micro-Manager {self._label}", overshoot_um=overshoot_um)

    @micromanager_errors
    def status(self) -> StageStatus:
        moving = self._core.deviceBusy(self._label)
        position_um = self._core.getPosition(self._label)
        if self._target_um is not None and abs(position_um - self._target_um) < _ARRIVED_UM:
            self._target_um = None
        return StageStatus(position_um, moving)

    @micromanager_errors
    def start_move(self, z_um: float) -> None:
        self._target_um = z_um
        self._core.setPosition(self._label, z_um)

    @micromanager_errors
    def start_home(self) -> None:
        self._core.home(self._label)

    @micromanager_errors
    def halt(self) -> None:
        # Some adapters never say that they are busy, and others not if a reply is lost.
        unfinished, self._target_um = self._target_um is not None, None
        if unfinished or self._core.deviceBusy(self._label):
            try:
                self._core.stop(self._label)
            except RuntimeError:  # many adapters have no stop
                self._core.setPosition(self._label, self._core.getPosition(self._label))

    def unlock(self) -> None:
        """Micro-Manager has no such state."""

    def close(self) -> None:
        release_core(self._settings)
