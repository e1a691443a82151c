"""A stage that takes time to move, and whose true height may differ from its reading."""

import math
import time

from pydantic import Field

from unlensed.drivers import device
from unlensed.drivers.device import Surroundings
from unlensed.drivers.simulated.world import world_of
from unlensed.drivers.stage.protocol import StageInfo, StageStatus

_STEP_UM = 0.1


class SimulatedStage:
    class Settings(device.Settings):
        speed_mm_per_s: float = Field(0.5, gt=0, description="Speed of moves")
        height_error_um: float = Field(0, ge=0, description="Largest error of the true height")

    info = StageInfo(
        "Simulated stage", _STEP_UM, simulated=True, reports_resets=True, homing_proof="driver"
    )

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._settings = settings
        self._move = (0.0, 0.0, 0.0)  # from, to, when: one value, as the camera's thread reads it
        world_of(surroundings).true_z_um = self._true_z_um

    def status(self) -> StageStatus:
        start_um, end_um, began = self._move
        travel_um = (time.monotonic() - began) * self._settings.speed_mm_per_s * 1e3
        if travel_um >= abs(end_um - start_um):
            return StageStatus(end_um, moving=False)
        return StageStatus(start_um + math.copysign(travel_um, end_um - start_um), moving=True)

    def start_move(self, z_um: float) -> None:
        end_um = round(round(z_um / _STEP_UM) * _STEP_UM, 6)
        self._move = self.status().position_um, end_um, time.monotonic()

    def start_home(self) -> None:
        self.start_move(0)

    def halt(self) -> None:
        here_um = self.status().position_um
        self._move = here_um, here_um, 0.0

    def unlock(self) -> None:
        """It never locks."""

    def close(self) -> None:
        """Nothing is held open."""

    def _true_z_um(self) -> float:
        z_um = self.status().position_um
        return z_um + self._settings.height_error_um * math.sin(z_um / 4.3)  # a lead screw's wobble
