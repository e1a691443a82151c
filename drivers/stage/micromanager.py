"""Any focus stage that Micro-Manager drives."""

from unlensed.drivers.device import DeviceError, Surroundings
from unlensed.drivers.micromanager import (
    CoreSettings,
    acquire_core,
    micromanager_errors,
    release_core,
)
from unlensed.drivers.stage.protocol import StageInfo, StageStatus


class MicroManagerStage:
    Settings = CoreSettings

    @micromanager_errors
    def __init__(self, settings: CoreSettings, surroundings: Surroundings) -> None:
        self._settings, self._core = settings, acquire_core(settings)
        self._label = settings.label or self._core.getFocusDevice()
        if not self._label:
            self.close()
            raise DeviceError(f"{settings.config} names no focus stage")
        self.info = StageInfo(f"Micro-Manager {self._label}")

    @micromanager_errors
    def status(self) -> StageStatus:
        moving = self._core.deviceBusy(self._label)
        return StageStatus(self._core.getPosition(self._label), moving)

    @micromanager_errors
    def start_move(self, z_um: float) -> None:
        self._core.setPosition(self._label, z_um)

    @micromanager_errors
    def start_home(self) -> None:
        self._core.home(self._label)

    @micromanager_errors
    def halt(self) -> None:
        # Many adapters have no stop; the core then sends the stage to where it is.
        if self._core.deviceBusy(self._label):
            self._core.stop(self._label)

    def unlock(self) -> None:
        """Micro-Manager has no such state."""

    def close(self) -> None:
        release_core(self._settings)
